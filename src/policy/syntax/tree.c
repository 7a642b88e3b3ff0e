#include "policy/syntax/tree.h"

#include "policy/codec.h"

struct node *node_new(struct arena *arena, enum node_kind kind, uint32_t offset)
{
    struct node *node = ARENA_NEW(arena, struct node);
    node->kind = kind;
    node->offset = offset;
    return node;
}

void node_add(struct arena *arena, struct node *parent, struct node *child)
{
    *ARENA_APPEND(arena, parent->children, parent->count) = child;
    if (child->height >= parent->height)
        parent->height = child->height + 1;
}

bool node_is_condition(const struct node *node)
{
    return node->kind == NODE_AND || node->kind == NODE_NOT || node_is_comparison(node) ||
           (node->kind >= NODE_PREDICATE && node->kind <= NODE_EXISTS) ||
           node->kind == NODE_REFINEMENT;
}

bool node_is_term(const struct node *node)
{
    return !node_is_condition(node) && node->kind != NODE_WINDOW && node->kind != NODE_CALL &&
           node->kind != NODE_PARAMETER;
}

static bool value_is_written(const struct node *node)
{
    return node->kind == NODE_LITERAL || node->kind == NODE_PREDICATE || node->kind == NODE_WINDOW;
}

bool node_equal(const struct node *a, const struct node *b)
{
    if (a->kind != b->kind || a->count != b->count || !slice_equal(a->name, b->name) ||
        (value_is_written(a) && !value_equal(a->value, b->value)))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!node_equal(a->children[i], b->children[i]))
            return false;
    return true;
}

bool nodes_contain(struct node *const *nodes, size_t count, bool (*test)(const struct node *))
{
    for (size_t i = 0; i < count; i++)
        if (node_contains(nodes[i], test))
            return true;
    return false;
}

bool node_contains(const struct node *node, bool (*test)(const struct node *))
{
    return test(node) || nodes_contain(node->children, node->count, test);
}

bool rule_names_action(const struct rule *rule, struct value action)
{
    for (size_t i = 0; i < rule->action.count; i++)
        if (value_equal(rule->action.entities[i]->value, action))
            return true;
    return false;
}

static void append_canonical(const struct node *node, struct buffer *out)
{
    static const char *const names[] = {
        [NODE_LITERAL] = "literal",
        [NODE_PRINCIPAL] = "principal",
        [NODE_ACTION] = "action",
        [NODE_RESOURCE] = "resource",
        [NODE_CONTEXT] = "context",
        [NODE_IF] = "if",
        [NODE_AND] = "&&",
        [NODE_OR] = "||",
        [NODE_NOT] = "!",
        [NODE_NEGATE] = "negate",
        [NODE_EQUAL] = "==",
        [NODE_NOT_EQUAL] = "!=",
        [NODE_LESS] = "<",
        [NODE_LESS_EQUAL] = "<=",
        [NODE_GREATER] = ">",
        [NODE_GREATER_EQUAL] = ">=",
        [NODE_ADD] = "+",
        [NODE_SUBTRACT] = "-",
        [NODE_MULTIPLY] = "*",
        [NODE_IN] = "in",
        [NODE_HAS] = "has",
        [NODE_LIKE] = "like",
        [NODE_IS] = "is",
        [NODE_ATTRIBUTE] = ".",
        [NODE_SET] = "set",
        [NODE_RECORD] = "record",
        [NODE_FIELD] = "field",
        [NODE_FUNCTION] = "function",
        [NODE_TEMPORAL] = "temporal",
        [NODE_PREDICATE] = "event",
        [NODE_TIMEPOINT] = "tp",
        [NODE_FORMERLY] = "formerly",
        [NODE_PREVIOUS] = "previous",
        [NODE_SINCE] = "since",
        [NODE_EXISTS] = "exists",
        [NODE_COUNT] = "count",
        [NODE_SUM] = "sum",
        [NODE_DECLARATION] = "declare",
        [NODE_VARIABLE] = "variable",
        [NODE_WILDCARD] = "_",
        [NODE_WINDOW] = "within",
    };
    buffer_append_string(out, names[node->kind]);
    buffer_append_byte(out, '(');
    if (node->kind == NODE_VARIABLE)
        value_encode(out, value_of_number(VALUE_LONG, node->slot));
    else if (node->kind != NODE_WINDOW)
        value_encode(out, value_of_bytes(VALUE_STRING, node->name));
    if (value_is_written(node))
        value_encode(out, node->value);
    for (size_t i = 0; i < node->count; i++)
        append_canonical(node->children[i], out);
    buffer_append_byte(out, ')');
}

static void append_constraint(const struct constraint *constraint, struct buffer *out)
{
    AUTO_FREE struct value *entities = memory_zeroed(constraint->count, sizeof(*entities));
    for (size_t i = 0; i < constraint->count; i++)
        entities[i] = constraint->entities[i]->value;
    buffer_append_string(out, constraint->op == SCOPE_ANY ? "any" : "among");
    value_encode(out, value_of_set(entities, constraint->count));
    value_encode(out, value_of_bytes(VALUE_STRING, constraint->type));
}

void rule_append_canonical(const struct rule *rule, struct buffer *out)
{
    buffer_append_string(out, rule->is_forbid ? "forbid " : "permit ");
    append_constraint(&rule->principal, out);
    append_constraint(&rule->action, out);
    append_constraint(&rule->resource, out);
    for (size_t i = 0; i < rule->condition_count; i++)
        append_canonical(rule->conditions[i], out);
}

void rule_append_label(const struct rule *rule, struct buffer *out)
{
    if (rule->id.len == 0) {
        buffer_printf(out, "the %s rule with no @id", rule->is_forbid ? "forbid" : "permit");
        return;
    }
    buffer_append_string(out, "rule @id(");
    literal_append_string(out, rule->id);
    buffer_append_byte(out, ')');
}

bool node_is_of_role(const struct node *node)
{
    if (node->kind == NODE_HAS)
        return slice_is(value_bytes(node->children[node->count - 1]->value), "role");
    return (node->kind == NODE_ATTRIBUTE && slice_is(node->name, "role")) ||
           (node->kind == NODE_FIELD && slice_is(node->name, "input.role"));
}
