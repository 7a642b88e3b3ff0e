/* Looking up actions, entity types and attributes for validation. */
#pragma once

#include "policy/check/check.h"

enum {
    SHOWN_TYPE_MAX = 400
};

struct validation {
    const struct policy *policy;
    const struct rule *rule;
    struct report *report;
    struct arena *arena;
};

/* Adds a finding in Cedar's words. */
#define validation_refuse(validation, offset, format, ...)                       \
    report_add((validation)->report, offset, "for policy `policy_%zu`, " format, \
               (validation)->rule->index, ##__VA_ARGS__)

/* NULL if no such action is known, as yet. */
const struct action_schema *action_find(const struct policy *policy, struct value entity);
/* Whether the type belongs to a declared server that has no catalog. */
bool type_is_awaited(const struct policy *policy, struct slice type);
bool entity_type_is_known(const struct policy *policy, struct slice type);

struct action_list {
    const struct action_schema **items;
    size_t count;
};

/* The known actions that the rule's scope admits. For a bare `action` these are Box's own, and the
 * tools that the rule names. */
struct action_list actions_in_scope(const struct validation *validation);

/* Reports an undeclared action, entity type or member of an enumeration. `is_temporal` selects the
 * wording of temporal blocks. */
void check_entity(const struct validation *validation, const struct node *literal,
                  bool is_temporal);
void check_entity_type(const struct validation *validation, struct slice type, uint32_t offset,
                       bool is_temporal);

/* Hints at what an unknown name may have meant. */
void suggest_action(const struct validation *validation, struct value given);
void suggest_attribute(const struct validation *validation, const struct type *record,
                       struct slice given);

/* Texts for messages, in the arena. */
const char *show_entity(const struct validation *validation, struct value entity);
const char *show_type(const struct validation *validation, const struct type *type);
/* The attribute names that lead to `node`, joined by dots. */
const char *show_path(const struct validation *validation, const struct node *node);

/* Types the rule's Cedar conditions for one action. Returns false if they cannot hold for it. */
bool check_conditions(const struct validation *validation, const struct action_schema *action);
/* Checks one of its temporal blocks. */
void check_block(const struct validation *validation, const struct node *block);
