#include "policy/check/field_test.h"

#include "policy/evaluate.h"

static void offer(const struct node *subject, struct field_test test, field_test_visitor *visit,
                  void *context)
{
    test.field = subject->name;
    if (node_is_input_field(subject) && test.parts[0]->kind == NODE_LITERAL)
        visit(context, &test);
}

void field_tests_of(const struct node *node, field_test_visitor *visit, void *context)
{
    struct node *const *children = node->children;
    if (node->kind == NODE_EQUAL || node->kind == NODE_NOT_EQUAL) {
        for (size_t i = 0; i < 2; i++)
            offer(children[i], (struct field_test){ .parts = &children[!i], .count = 1 }, visit,
                  context);
    } else if (node->kind == NODE_LIKE) {
        struct field_test test = { .parts = &children[1], .count = node->count - 1 };
        test.is_pattern = true;
        offer(children[0], test, visit, context);
    } else if (node->kind == NODE_FUNCTION && slice_is(node->name, "contains") &&
               children[0]->kind == NODE_SET) {
        for (size_t i = 0; i < children[0]->count; i++)
            offer(children[1],
                  (struct field_test){ .parts = &children[0]->children[i], .count = 1 }, visit,
                  context);
    }
    for (size_t i = 0; node->kind == NODE_PREDICATE && i < node->count; i++) {
        struct field_test test = { children[i]->name, node, children[i]->children, 1, false };
        if (slice_skip_prefix(&test.field, "input.") && test.parts[0]->kind == NODE_LITERAL)
            visit(context, &test);
    }
}

static void visit_tree(const struct node *node, field_test_visitor *visit, void *context)
{
    field_tests_of(node, visit, context);
    for (size_t i = 0; i < node->count; i++)
        visit_tree(node->children[i], visit, context);
}

void field_tests_in(const struct rule *rule, field_test_visitor *visit, void *context)
{
    for (size_t i = 0; i < rule->condition_count; i++)
        visit_tree(rule->conditions[i], visit, context);
}

static void visit_affirmed(struct node *const *nodes, size_t count, field_test_visitor *visit,
                           void *context)
{
    for (size_t i = 0; i < count; i++) {
        if (nodes[i]->kind == NODE_AND || nodes[i]->kind == NODE_OR)
            visit_affirmed(nodes[i]->children, nodes[i]->count, visit, context);
        else if (nodes[i]->kind != NODE_NOT_EQUAL)
            field_tests_of(nodes[i], visit, context);
    }
}

void field_tests_affirmed(const struct rule *rule, field_test_visitor *visit, void *context)
{
    visit_affirmed(rule->conditions, rule->condition_count, visit, context);
}

static bool ends_agree(struct value a, struct value b, bool at_start)
{
    size_t len = a.len < b.len ? a.len : b.len;
    return len == 0 || memcmp(&a.bytes[at_start ? 0 : a.len - len],
                              &b.bytes[at_start ? 0 : b.len - len], len) == 0;
}

bool field_tests_overlap(const struct field_test *a, const struct field_test *b)
{
    if (a->count > b->count)
        return field_tests_overlap(b, a);
    struct value first = a->parts[0]->value;
    if (b->count == 1)
        return value_equal(first, b->parts[0]->value);
    if (a->count == 1)
        return first.kind == VALUE_STRING &&
               pattern_matches(b->parts, b->count, value_bytes(first));
    return ends_agree(first, b->parts[0]->value, true) &&
           ends_agree(a->parts[a->count - 1]->value, b->parts[b->count - 1]->value, false);
}
