#include "policy/syntax/binding.h"

struct binder {
    struct report *report;
    const struct node *variables[BLOCK_VARIABLES_MAX]; /* by slot */
    uint32_t variable_count;
    size_t node_count;
};

static bool declares(const struct node *node)
{
    return node->kind == NODE_EXISTS || node_is_aggregate(node);
}

variable_set variables_declared(const struct node *binder)
{
    variable_set declared = 0;
    for (size_t i = 1; i <= node_declaration_count(binder); i++)
        declared |= variable_bit(binder->children[i]->children[0]);
    return declared;
}

variable_set variables_free(const struct node *node)
{
    if (declares(node))
        return variables_free(node->children[0]) & ~variables_declared(node);
    variable_set used = node->kind == NODE_VARIABLE ? variable_bit(node) : 0;
    for (size_t i = 0; i < node->count; i++)
        used |= variables_free(node->children[i]);
    return used;
}

/* The `x` of an `x == t` or `t == x` that can give it a value. */
static const struct node *assigned_variable(const struct node *node)
{
    for (size_t i = 0; node->kind == NODE_EQUAL && i < 2; i++) {
        enum node_kind other = node->children[1 - i]->kind;
        if (node->children[i]->kind == NODE_VARIABLE && other != NODE_VARIABLE &&
            other != NODE_WILDCARD)
            return node->children[i];
    }
    return NULL;
}

variable_set variables_generated(const struct node *condition)
{
    const struct node *assigned = assigned_variable(condition);
    variable_set generated = assigned ? variable_bit(assigned) : 0;
    if (node_is_past_operator(condition))
        return variables_generated(condition->children[1]);
    switch (condition->kind) {
    case NODE_VARIABLE:
        return variable_bit(condition);
    case NODE_EXISTS:
        return variables_generated(condition->children[0]) & ~variables_declared(condition);
    case NODE_AND:
    case NODE_PREDICATE:
    case NODE_FIELD:
    case NODE_TIMEPOINT:
        for (size_t i = 0; i < condition->count; i++)
            generated |= variables_generated(condition->children[i]);
        return generated;
    default:
        return generated;
    }
}

/* An inner declaration has a later slot, so it shadows. */
static bool look_up(const struct binder *binder, struct node *variable, variable_set in_scope)
{
    for (variable->slot = binder->variable_count; variable->slot-- > 0;)
        if ((in_scope & variable_bit(variable)) &&
            slice_equal(binder->variables[variable->slot]->name, variable->name))
            return true;
    return false;
}

static bool declare(struct binder *binder, struct node *variable, variable_set *siblings)
{
    struct slice name = variable->name;
    if (slice_is_one_of(name, "principal action resource context"))
        report_add(binder->report, variable->offset,
                   "`%.*s` is a reserved word and cannot be used as a binder name; pick a "
                   "different name",
                   SLICE_FORMAT(name));
    else if (look_up(binder, variable, *siblings))
        report_add(binder->report, variable->offset,
                   "variable `%.*s` is declared twice in one `for` list", SLICE_FORMAT(name));
    else if (binder->variable_count == BLOCK_VARIABLES_MAX)
        report_add(binder->report, variable->offset,
                   "a temporal block declares more than the limit of %d variables",
                   BLOCK_VARIABLES_MAX);
    if (binder->report->count > 0)
        return false;
    variable->slot = binder->variable_count++;
    binder->variables[variable->slot] = variable;
    *siblings |= variable_bit(variable);
    return true;
}

static bool resolve_summed(struct binder *binder, const struct node *sum, variable_set declared)
{
    struct node *summed = sum->children[sum->count - 1];
    if (look_up(binder, summed, declared))
        return true;
    AUTO_BUFFER struct buffer list = buffer_with_limit(REPORT_TEXT_MAX);
    for (size_t i = 1; i <= node_declaration_count(sum); i++)
        buffer_printf(&list, "%s%.*s", i > 1 ? ", " : "",
                      SLICE_FORMAT(sum->children[i]->children[0]->name));
    report_add(binder->report, summed->offset,
               "aggregation sums `%.*s`, which is not one of its `for` binders (%s); add it to the "
               "`for` list",
               SLICE_FORMAT(summed->name), buffer_string(&list));
    return false;
}

static bool resolve_use(struct binder *binder, struct node *variable, variable_set in_scope,
                        bool is_in_aggregate)
{
    if (look_up(binder, variable, in_scope))
        return true;
    report_add(binder->report, variable->offset, "variable `%.*s` is %s",
               SLICE_FORMAT(variable->name),
               is_in_aggregate ? "used in the aggregation body but is bound by neither its `for` "
                                 "list nor an enclosing binder"
                               : "free in this temporal condition; declare it with `exists`, or "
                                 "write `_` to accept any value");
    return false;
}

static bool resolve(struct binder *binder, struct node *node, variable_set in_scope,
                    bool is_in_aggregate)
{
    if (++binder->node_count > BLOCK_NODES_MAX)
        return report_refusal(binder->report, node->offset,
                              "a temporal block is larger than the limit of %d nodes",
                              BLOCK_NODES_MAX);
    if (node->kind == NODE_VARIABLE)
        return resolve_use(binder, node, in_scope, is_in_aggregate);
    if (declares(node)) {
        variable_set declared = 0;
        for (size_t i = 1; i <= node_declaration_count(node); i++)
            if (!declare(binder, node->children[i]->children[0], &declared))
                return false;
        return (node->kind != NODE_SUM || resolve_summed(binder, node, declared)) &&
               resolve(binder, node->children[0], in_scope | declared,
                       is_in_aggregate || node_is_aggregate(node));
    }
    for (size_t i = 0; i < node->count; i++) {
        if (node_is_aggregate(node->children[i]) && !node_is_comparison(node))
            return report_refusal(
                binder->report, node->children[i]->offset,
                "an aggregate (`sum`/`count`) may appear only as the immediate operand of a "
                "comparison, not inside another term or a pattern");
        if (!resolve(binder, node->children[i], in_scope, is_in_aggregate))
            return false;
    }
    return true;
}

/* Reports the first of `offenders`, if there is one, between the two halves of a message. */
static bool require_none(const struct binder *binder, variable_set offenders, const struct node *at,
                         const char *before, const char *after)
{
    if (offenders)
        report_add(binder->report, at->offset, "%s `%.*s` %s", before,
                   SLICE_FORMAT(binder->variables[__builtin_ctzll(offenders)]->name), after);
    return !offenders;
}

static bool check_ranges(const struct binder *binder, const struct node *node)
{
    if (declares(node)) {
        variable_set declared = variables_declared(node);
        variable_set unused = declared & ~variables_free(node->children[0]);
        variable_set ungenerated = declared & ~variables_generated(node->children[0]);
        bool is_sound =
            node->kind == NODE_EXISTS
                ? require_none(binder, ungenerated, node, "existential variable",
                               "is not range-restricted by any positive atom in the `exists` body; "
                               "match it in a predicate, or set it with `==`")
                : require_none(binder, unused, node, "`for`-variable",
                               "does not occur in the aggregation body; use it or remove it") &&
                      require_none(binder, ungenerated, node, "aggregation `for`-variable",
                                   "is not range-restricted by any positive atom in the `where` "
                                   "body; match it in a predicate or in `tp`");
        if (!is_sound)
            return false;
    }
    for (size_t i = 0; i < node->count; i++)
        if (!check_ranges(binder, node->children[i]))
            return false;
    return true;
}

static bool check_reads(const struct binder *binder, const struct node *node, variable_set bound)
{
    const struct node *assigned = assigned_variable(node);
    if (assigned) {
        AUTO_FREE char *before =
            string_format("the equality binding `%.*s` reads", SLICE_FORMAT(assigned->name));
        const struct node *term = node->children[node->children[0] == assigned];
        return require_none(binder, variables_free(term) & ~bound, node, before,
                            "inside its aggregate operand before a preceding conjunct has "
                            "range-restricted it");
    }
    if (node->kind == NODE_NOT || node->kind == NODE_SET || node_is_comparison(node))
        return require_none(binder, variables_free(node) & ~bound, node, "variable",
                            "is used in a filter (a comparison or negation) that is not "
                            "range-restricted by a preceding conjunct; put the conjunct that gives "
                            "it a value first");
    return true;
}

static bool check_order(const struct binder *binder, const struct node *node, variable_set bound)
{
    if (!check_reads(binder, node, bound))
        return false;
    for (size_t i = 0; i < node->count; i++) {
        const struct node *child = node->children[i];
        if (node->kind == NODE_SINCE && i == 2 &&
            !require_none(binder, variables_free(child) & ~bound, child, "variable",
                          "is used in the left operand of a `since` but is restricted neither by "
                          "its right operand nor by a preceding conjunct"))
            return false;
        if (!check_order(binder, child, bound))
            return false;
        if (node->kind == NODE_AND || node->kind == NODE_SINCE || node->kind == NODE_PREDICATE)
            bound |= variables_generated(child);
    }
    return true;
}

bool block_bind(struct node *block, struct report *report)
{
    struct binder binder = { .report = report };
    return resolve(&binder, block, 0, false) && check_ranges(&binder, block) &&
           check_order(&binder, block, 0);
}
