/* Cedar's evaluation of one rule against one request. */
#pragma once

#include "policy/event.h"
#include "policy/syntax/tree.h"

struct monitor;

enum {
    PATH_SLOTS = 24 /* the first means none; further paths are looked up each time */
};

/* The distinct `context.a.b` paths of a policy, by slot. */
struct request_paths {
    const struct node *nodes[PATH_SLOTS];
};

struct evaluation {
    const struct event *request;
    struct monitor *monitor; /* has observed the request */
    struct arena *scratch;
    const char *error;          /* why the last evaluation gave no value */
    struct evaluation *negated; /* takes over beneath `!` and `!=`, or NULL */
    struct value paths[PATH_SLOTS];
};

/* No value after an error. */
struct value expression_evaluate(const struct node *node, struct evaluation *evaluation);

/* `parts` are the literals that a pattern's stars separate. */
bool pattern_matches(struct node *const *parts, size_t count, struct slice text);

/* Whether the rule's principal, action and resource are those of the request. */
bool rule_scope_admits(const struct rule *rule, const struct event *request);

/* Whether the rule applies, as a Bool; no value after an error. The caller has matched the action.
 */
struct value rule_evaluate(const struct rule *rule, struct evaluation *evaluation);

/* The same, but whatever the rule negates is tested against `other`: its `unless` clauses, and the
 * operands of `!` and `!=`. A second negation leads back. */
struct value rule_evaluate_exceptions(const struct rule *rule, struct evaluation *evaluation,
                                      const struct event *other);

/* Stores the value of each constant set, record and call in its node, and gives paths their slots.
 */
void expression_prepare(struct node *node, struct request_paths *paths, struct arena *arena);
