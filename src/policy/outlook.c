/* Evaluates rules on a set of paths at once. An expression then has a set of possible results. */
#include "policy/outlook.h"

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/evaluate.h"
#include "policy/loaded.h"
#include "policy/schema.h"
#include "policy/temporal/monitor.h"

enum {
    MAY_BE_FALSE = 1,
    MAY_BE_TRUE = 2,
    MAY_FAIL = 4,
    MAY_BE_ANYTHING = MAY_BE_FALSE | MAY_BE_TRUE | MAY_FAIL,
    SPELLINGS_MAX = 4
};

/* The requests of one operation whose path is `text`, or is longer and starts with it. */
struct path_range {
    const struct policy *policy;
    enum fs_operation operation;
    struct slice text;
    bool is_prefix;
    struct event event; /* with `text` as its path */
    struct evaluation evaluation;
};

static unsigned results_of(struct path_range *range, const struct node *node);

static bool is_path(const struct node *node)
{
    return node_is_input_field(node) && slice_is(node->name, "path");
}

static bool may_have_role(const struct path_range *range)
{
    return range->operation == FS_READ_CONTENT ||
           fs_operation_action(range->operation) != ACTION_FS_READ;
}

/* A checked policy tests for the role before it compares it. */
static bool is_test_of_role(const struct node *node)
{
    return node_is_of_role(node) || (node->kind == NODE_EQUAL && node->children[1]->value.kind &&
                                     node_is_of_role(node->children[0]));
}

static bool varies(const struct path_range *range, const struct node *node)
{
    if (node->kind == NODE_TEMPORAL || (node_is_of_role(node) && may_have_role(range)))
        return true;
    if (node->kind == NODE_CONTEXT || is_path(node))
        return range->is_prefix;
    if (node_is_input_field(node) ||
        (node->kind == NODE_HAS &&
         (node->children[0]->kind == NODE_CONTEXT || node_is_input(node->children[0]))))
        return false;
    for (size_t i = 0; i < node->count; i++)
        if (varies(range, node->children[i]))
            return true;
    return false;
}

static bool range_holds(const struct path_range *range, struct value value)
{
    if (value.kind != VALUE_STRING)
        return false;
    struct slice rest = value_bytes(value), head;
    return slice_take(&rest, range->text.len, &head) && slice_equal(head, range->text) &&
           (rest.len > 0) == range->is_prefix;
}

static unsigned results_of_choice(const struct path_range *range, const struct value *choices,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (range_holds(range, choices[i]))
            return MAY_BE_FALSE | MAY_BE_TRUE;
    return MAY_BE_FALSE;
}

static unsigned results_of_like(struct path_range *range, const struct node *node)
{
    struct value first = node->children[1]->value;
    if (node->count == 2)
        return results_of_choice(range, &first, 1);
    size_t shared = first.len < range->text.len ? first.len : range->text.len;
    if (!slice_equal(slice_of(first.bytes, shared), slice_of(range->text.ptr, shared)))
        return MAY_BE_FALSE;
    bool ends_in_star = node->children[node->count - 1]->value.len == 0;
    return ends_in_star && expression_evaluate(node, &range->evaluation).number
               ? MAY_BE_TRUE
               : MAY_BE_FALSE | MAY_BE_TRUE;
}

static unsigned negated(unsigned results)
{
    return (results & MAY_FAIL) | (results & MAY_BE_TRUE ? MAY_BE_FALSE : 0) |
           (results & MAY_BE_FALSE ? MAY_BE_TRUE : 0);
}

/* As `&&` and `||` do, each item runs only if the one before it gave `goes_on`. */
static unsigned results_of_chain(struct path_range *range, struct node *const *items, size_t count,
                                 unsigned goes_on)
{
    unsigned results = goes_on;
    for (size_t i = 0; i < count && (results & goes_on); i++)
        results = (results & ~goes_on) | results_of(range, items[i]);
    return results;
}

/* The constant that `node` compares the path with by `==` or `!=`, or NULL. */
static const struct value *compared_with_path(const struct node *node)
{
    if (node->kind != NODE_EQUAL && node->kind != NODE_NOT_EQUAL)
        return NULL;
    for (size_t i = 0; i < 2; i++)
        if (is_path(node->children[i]) && node->children[!i]->value.kind)
            return &node->children[!i]->value;
    return NULL;
}

/* The constant set in which `node` looks for the path, or NULL. */
static const struct value *searched_for_path(const struct node *node)
{
    return node->kind == NODE_FUNCTION && slice_is(node->name, "contains") &&
                   node->children[0]->value.kind == VALUE_SET && is_path(node->children[1])
               ? &node->children[0]->value
               : NULL;
}

static unsigned results_of_test(struct path_range *range, const struct node *node)
{
    if (!varies(range, node)) {
        struct value value = expression_evaluate(node, &range->evaluation);
        return value.kind != VALUE_BOOL ? MAY_FAIL : value.number ? MAY_BE_TRUE : MAY_BE_FALSE;
    }
    if (is_test_of_role(node))
        return MAY_BE_FALSE | MAY_BE_TRUE;
    if (node->kind == NODE_LIKE && is_path(node->children[0]))
        return results_of_like(range, node);
    const struct value *other = compared_with_path(node), *set = searched_for_path(node);
    if (other) {
        unsigned results = results_of_choice(range, other, 1);
        return node->kind == NODE_EQUAL ? results : negated(results);
    }
    return set ? results_of_choice(range, set->items, set->len) : MAY_BE_ANYTHING;
}

static unsigned results_of(struct path_range *range, const struct node *node)
{
    unsigned test;
    switch (node->kind) {
    case NODE_AND:
        return results_of_chain(range, node->children, node->count, MAY_BE_TRUE);
    case NODE_OR:
        return results_of_chain(range, node->children, node->count, MAY_BE_FALSE);
    case NODE_NOT:
        return negated(results_of(range, node->children[0]));
    case NODE_IF:
        test = results_of(range, node->children[0]);
        return (test & MAY_FAIL) | (test & MAY_BE_TRUE ? results_of(range, node->children[1]) : 0) |
               (test & MAY_BE_FALSE ? results_of(range, node->children[2]) : 0);
    default:
        return results_of_test(range, node);
    }
}

static unsigned results_of_rule(struct path_range *range, const struct rule *rule)
{
    if (!rule_scope_admits(rule, &range->event))
        return MAY_BE_FALSE;
    unsigned results =
        results_of_chain(range, rule->conditions, rule->condition_count, MAY_BE_TRUE);
    /* Such a permit is skipped until its server has a catalog. A marked forbid needs the file. */
    bool may_lapse = rule->is_forbid ? rule->marks != 0 : rule->names_server;
    return may_lapse ? results | MAY_BE_FALSE : results;
}

static void range_init(struct path_range *range, const struct policy *policy,
                       enum fs_operation operation, const char *text, bool is_prefix,
                       struct arena *scratch)
{
    struct request request = { fs_operation_action(operation), .fs = { text, operation, NULL } };
    *range = (struct path_range){ policy,
                                  operation,
                                  slice_of_string(text),
                                  is_prefix,
                                  event_of_request(&request, NULL, scratch),
                                  { .request = &range->event, .scratch = scratch } };
}

/* Returns a set that holds the range's outlook alone. */
static unsigned outlook_of_range(struct path_range *range)
{
    bool may_permit = false, must_permit = false, may_deny = false;
    for (size_t i = 0; i < range->policy->document.rule_count; i++) {
        const struct rule *rule = &range->policy->document.rules[i];
        unsigned results = results_of_rule(range, rule);
        unsigned denying = rule->is_forbid ? MAY_BE_TRUE | MAY_FAIL : MAY_FAIL;
        if ((results & ~denying) == 0)
            return 1u << OUTLOOK_NEVER_PERMITTED;
        may_deny |= (results & denying) != 0;
        may_permit |= !rule->is_forbid && (results & MAY_BE_TRUE);
        must_permit |= !rule->is_forbid && results == MAY_BE_TRUE;
    }
    return 1u << (!may_permit                ? OUTLOOK_NEVER_PERMITTED
                  : must_permit && !may_deny ? OUTLOOK_ALWAYS_PERMITTED
                                             : OUTLOOK_DEPENDS);
}

/* Returns the union of what `ask` says of each range that the extent is spelled as. */
static unsigned survey(const struct policy *policy, unsigned operations, const char *path,
                       enum extent extent, unsigned (*ask)(struct path_range *))
{
    AUTO_FREE char *spelling = path_abbreviate(path, policy->home);
    AUTO_FREE char *prefix = path_join(spelling, "");
    bool holds_home = (extent & EXTENT_BENEATH) && path_is_beneath(policy->home, path);
    const char *spellings[SPELLINGS_MAX] = {
        extent & EXTENT_PATH ? spelling : NULL,
        extent & EXTENT_BENEATH ? prefix : NULL,
        holds_home ? "~" : NULL,
        holds_home ? "~/" : NULL,
    };
    unsigned answers = 0;
    AUTO_ARENA struct arena scratch = { 0 };
    for (enum fs_operation operation = 0; operation <= FS_OTHER; operation++) {
        for (size_t i = 0; i < SPELLINGS_MAX; i++) {
            if (!spellings[i] || !(operations & FS_OPERATION_BIT(operation)))
                continue;
            struct path_range range;
            range_init(&range, policy, operation, spellings[i], i % 2 == 1, &scratch);
            answers |= ask(&range);
            arena_reset(&scratch);
        }
    }
    return answers;
}

enum outlook policy_outlook(const struct policy *policy, unsigned operations, const char *path,
                            enum extent extent)
{
    unsigned answers = survey(policy, operations, path, extent, outlook_of_range);
    return answers == 1u << OUTLOOK_NEVER_PERMITTED    ? OUTLOOK_NEVER_PERMITTED
           : answers == 1u << OUTLOOK_ALWAYS_PERMITTED ? OUTLOOK_ALWAYS_PERMITTED
                                                       : OUTLOOK_DEPENDS;
}

static bool range_may_have(const void *context, struct slice field, struct value value)
{
    const struct path_range *range = context;
    if (slice_is(field, "input.path"))
        return range_holds(range, value);
    return !slice_is(field, "input.operation") ||
           value_equal(value, schema_operations[range->operation]);
}

static unsigned range_is_observed(struct path_range *range)
{
    static const char *const kinds[] = { "request", "response", "error" };
    struct event_filter filter = { range_may_have, range };
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (monitor_observes(range->policy->monitor, range->event.action, kinds[i], &filter))
            return true;
    return false;
}

bool policy_observes_files(const struct policy *policy, unsigned operations, const char *path,
                           enum extent extent)
{
    return survey(policy, operations, path, extent, range_is_observed) != 0;
}

bool policy_observes_outcomes(const struct policy *policy, enum action action)
{
    return monitor_observes(policy->monitor, schema_actions[action].entity, "response", NULL) ||
           monitor_observes(policy->monitor, schema_actions[action].entity, "error", NULL);
}

struct permitted_places {
    struct path_range every_path;
    struct strings *trees, *paths;
    struct map listed[2]; /* as a path; as a tree */
    struct arena arena;
};

/* Adds a whole path, or the directory of a pattern's first part, unless no path is spelled so. */
static void add_place(struct permitted_places *places, struct value literal, bool is_tree)
{
    if (literal.kind != VALUE_STRING || (literal.len > 0 && memchr(literal.bytes, 0, literal.len)))
        return;
    AUTO_FREE char *text = string_format("%.*s", SLICE_FORMAT(value_bytes(literal)));
    bool is_in_home = text_equal(text, "~") || text_starts_with(text, "~/");
    AUTO_FREE char *path = string_format("%s%s",
                                         is_in_home ? places->every_path.policy->home
                                         : text[0]  ? ""
                                                    : "/",
                                         &text[is_in_home]);
    char *slash = strrchr(path, '/');
    if (is_tree && slash && !text_equal(text, "~"))
        slash[slash == path] = '\0';
    if (path_is_canonical(path) &&
        map_add_key(&places->listed[is_tree], &places->arena, slice_of_string(path)))
        strings_add(is_tree ? places->trees : places->paths, path);
}

static bool names_places(struct permitted_places *places, const struct node *node, bool adds);

/* One item that names its places is enough, since all must hold. */
static bool one_names_places(struct permitted_places *places, struct node *const *items,
                             size_t count, bool adds)
{
    for (size_t i = 0; i < count; i++)
        if (names_places(places, items[i], false))
            return !adds || names_places(places, items[i], true);
    return false;
}

/* Whether `node` can hold only on paths that its literals point to. If it `adds`, it lists them. */
static bool names_places(struct permitted_places *places, const struct node *node, bool adds)
{
    const struct value *other = compared_with_path(node), *set = searched_for_path(node);
    if (node->kind == NODE_AND)
        return one_names_places(places, node->children, node->count, adds);
    if (node->kind == NODE_OR || node->kind == NODE_IF) {
        for (size_t i = node->kind == NODE_IF; i < node->count; i++)
            if (!names_places(places, node->children[i], adds))
                return false;
    } else if (node->kind == NODE_LIKE && is_path(node->children[0]) &&
               node->children[1]->value.len > 0) {
        if (adds)
            add_place(places, node->children[1]->value, node->count > 2);
    } else if (set || (other && node->kind == NODE_EQUAL)) {
        for (size_t i = 0; adds && i < (set ? set->len : 1); i++)
            add_place(places, set ? set->items[i] : *other, false);
    } else {
        return !(results_of(&places->every_path, node) & MAY_BE_TRUE);
    }
    return true;
}

void policy_list_permitted(const struct policy *policy, unsigned operations, struct strings *trees,
                           struct strings *paths)
{
    struct permitted_places places = { .trees = trees, .paths = paths };
    for (enum fs_operation operation = 0; operation <= FS_OTHER; operation++) {
        if (!(operations & FS_OPERATION_BIT(operation)))
            continue;
        range_init(&places.every_path, policy, operation, "", true, &places.arena);
        for (size_t i = 0; i < policy->document.rule_count; i++) {
            const struct rule *rule = &policy->document.rules[i];
            if (!rule->is_forbid && (results_of_rule(&places.every_path, rule) & MAY_BE_TRUE) &&
                !one_names_places(&places, rule->conditions, rule->condition_count, true))
                add_place(&places, value_of_bytes(VALUE_STRING, slice_of_string("/")), true);
        }
    }
    map_done(&places.listed[0]);
    map_done(&places.listed[1]);
    arena_done(&places.arena);
}
