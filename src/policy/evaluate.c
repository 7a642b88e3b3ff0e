#include "policy/evaluate.h"

#include "policy/temporal/monitor.h"
#include "policy/type.h"

#define UNTYPED_ERROR "a rule needs an argument that does not fit its declared type"

/* Inlined, each would make expression_evaluate() set up its stack frame for every node. */
#define OUT_OF_LINE __attribute__((noinline))

__attribute__((cold)) static struct value fail_with(struct evaluation *evaluation, char *text)
{
    evaluation->error = arena_take(evaluation->scratch, text);
    return NO_VALUE;
}
#define fail(evaluation, ...) fail_with(evaluation, string_format(__VA_ARGS__))

/* Passes on an earlier error unchanged. */
static struct value mistyped(struct evaluation *evaluation, enum value_kind expected,
                             struct value got)
{
    if (!got.kind)
        return got;
    return fail(evaluation, "type error: expected %s, got %s", kind_name(expected),
                kind_name(got.kind));
}

/* Constants, and paths that this request has already been asked for, need no evaluating. */
static inline struct value value_of(const struct node *node, struct evaluation *evaluation)
{
    if (node->value.kind)
        return node->value;
    struct value known = evaluation->paths[node->slot];
    return known.kind ? known : expression_evaluate(node, evaluation);
}

static inline struct value evaluate_as(enum value_kind kind, const struct node *node,
                                       struct evaluation *evaluation)
{
    struct value value = value_of(node, evaluation);
    return value.kind == kind ? value : mistyped(evaluation, kind, value);
}

/* For a use that looks at every part of the value. */
static inline struct value evaluate_whole(const struct node *node, struct evaluation *evaluation)
{
    struct value value = value_of(node, evaluation);
    if (value.kind == VALUE_RECORD && !value_is_typed(value))
        return fail(evaluation, UNTYPED_ERROR);
    return value;
}

OUT_OF_LINE static struct value evaluate_chain(const struct node *node,
                                               struct evaluation *evaluation)
{
    bool decisive = node->kind == NODE_OR;
    for (size_t i = 0; i < node->count; i++) {
        struct value value = evaluate_as(VALUE_BOOL, node->children[i], evaluation);
        if (!value.kind || value.number == decisive)
            return value;
    }
    return value_of_bool(!decisive);
}

OUT_OF_LINE static struct value evaluate_comparison(const struct node *node,
                                                    struct evaluation *evaluation)
{
    if (node->kind == NODE_NOT_EQUAL && evaluation->negated)
        evaluation = evaluation->negated;
    struct value a = evaluate_whole(node->children[0], evaluation);
    struct value b = a.kind ? evaluate_whole(node->children[1], evaluation) : a;
    if (!b.kind)
        return b;
    if (node->kind == NODE_EQUAL || node->kind == NODE_NOT_EQUAL)
        return value_of_bool(value_equal(a, b) == (node->kind == NODE_EQUAL));
    if (a.kind != VALUE_LONG && a.kind != VALUE_DATETIME && a.kind != VALUE_DURATION)
        return mistyped(evaluation, VALUE_LONG, a);
    if (a.kind != b.kind)
        return mistyped(evaluation, a.kind, b);
    return value_of_bool(ordering_holds(node->kind, a.number, b.number));
}

OUT_OF_LINE static struct value evaluate_arithmetic(const struct node *node,
                                                    struct evaluation *evaluation)
{
    struct value a = node->kind == NODE_NEGATE
                         ? value_of_number(VALUE_LONG, 0)
                         : evaluate_as(VALUE_LONG, node->children[0], evaluation);
    struct value b =
        a.kind ? evaluate_as(VALUE_LONG, node->children[node->count - 1], evaluation) : a;
    if (!b.kind)
        return b;
    bool overflows = node->kind == NODE_ADD ? __builtin_add_overflow(a.number, b.number, &a.number)
                     : node->kind == NODE_MULTIPLY
                         ? __builtin_mul_overflow(a.number, b.number, &a.number)
                         : __builtin_sub_overflow(a.number, b.number, &a.number);
    return overflows ? fail(evaluation, "integer overflow") : a;
}

/* No entity has parents. */
static struct value evaluate_in(struct value entity, const struct node *container,
                                struct evaluation *evaluation)
{
    struct value group = expression_evaluate(container, evaluation);
    if (group.kind == VALUE_ENTITY)
        return value_of_bool(value_equal(entity, group));
    if (group.kind != VALUE_SET)
        return mistyped(evaluation, VALUE_ENTITY, group);
    for (size_t i = 0; i < group.len; i++)
        if (group.items[i].kind != VALUE_ENTITY)
            return mistyped(evaluation, VALUE_ENTITY, group.items[i]);
    return value_of_bool(set_contains(group, entity));
}

OUT_OF_LINE static struct value evaluate_entity_test(const struct node *node,
                                                     struct evaluation *evaluation)
{
    struct value entity = evaluate_as(VALUE_ENTITY, node->children[0], evaluation);
    if (!entity.kind)
        return entity;
    if (node->kind == NODE_IS && !slice_equal(entity_type(entity), node->name))
        return value_of_bool(false);
    return node->count == 1 ? value_of_bool(true)
                            : evaluate_in(entity, node->children[1], evaluation);
}

OUT_OF_LINE static struct value evaluate_has(const struct node *node, struct evaluation *evaluation)
{
    struct value value = value_of(node->children[0], evaluation);
    for (size_t i = 1; i < node->count; i++) {
        if (value.kind == VALUE_UNTYPED)
            return fail(evaluation, UNTYPED_ERROR);
        if (value.kind != VALUE_RECORD && value.kind != VALUE_ENTITY)
            return mistyped(evaluation, VALUE_RECORD, value);
        value = record_get(value, value_bytes(node->children[i]->value));
        if (!value.kind || value_is_missing(value))
            return value_of_bool(false);
    }
    return value_of_bool(true);
}

OUT_OF_LINE static struct value evaluate_attribute(const struct node *node,
                                                   struct evaluation *evaluation)
{
    struct value record = value_of(node->children[0], evaluation);
    struct value value = record_get(record, node->name);
    if (value.kind == VALUE_UNTYPED)
        return fail(evaluation, "the argument `%.*s` does not fit its declared type",
                    SLICE_FORMAT(node->name));
    if (!value.kind && record.kind)
        return fail(evaluation, "%s does not have the attribute `%.*s`", kind_name(record.kind),
                    SLICE_FORMAT(node->name));
    if (node->slot > 0)
        evaluation->paths[node->slot] = value;
    return value;
}

/* Taking the leftmost occurrence of each middle part never loses a match. */
bool pattern_matches(struct node *const *parts, size_t count, struct slice text)
{
    struct slice first = value_bytes(parts[0]->value), last = value_bytes(parts[count - 1]->value);
    struct slice taken, middle;
    if (count == 1)
        return slice_equal(text, first);
    if (!slice_take(&text, first.len, &taken) || !slice_equal(taken, first) ||
        text.len < last.len || !slice_take(&text, text.len - last.len, &middle) ||
        !slice_equal(text, last))
        return false;
    for (size_t i = 1; i + 1 < count; i++) {
        struct slice part = value_bytes(parts[i]->value);
        const uint8_t *found = memmem(middle.ptr, middle.len, part.ptr, part.len);
        if (!found)
            return false;
        slice_take(&middle, (size_t)(found - middle.ptr) + part.len, &taken);
    }
    return true;
}

OUT_OF_LINE static struct value evaluate_like(const struct node *node,
                                              struct evaluation *evaluation)
{
    struct value text = evaluate_as(VALUE_STRING, node->children[0], evaluation);
    if (!text.kind)
        return text;
    return value_of_bool(pattern_matches(&node->children[1], node->count - 1, value_bytes(text)));
}

OUT_OF_LINE static struct value evaluate_set(const struct node *node, struct evaluation *evaluation)
{
    struct value *items = ARENA_ARRAY(evaluation->scratch, struct value, node->count);
    for (size_t i = 0; i < node->count; i++)
        if (!(items[i] = evaluate_whole(node->children[i], evaluation)).kind)
            return NO_VALUE;
    return value_of_set(items, node->count);
}

OUT_OF_LINE static struct value evaluate_record(const struct node *node,
                                                struct evaluation *evaluation)
{
    struct field *fields = ARENA_ARRAY(evaluation->scratch, struct field, node->count);
    for (size_t i = 0; i < node->count; i++) {
        fields[i].name = node->children[i]->name;
        if (!(fields[i].value = expression_evaluate(node->children[i]->children[0], evaluation))
                 .kind)
            return NO_VALUE;
    }
    return value_of_record(fields, node->count);
}

OUT_OF_LINE static struct value evaluate_function(const struct node *node,
                                                  struct evaluation *evaluation)
{
    const struct function *function = node->function;
    struct value arguments[FUNCTION_ARGUMENTS_MAX];
    for (size_t i = 0; i < function->arity; i++) {
        arguments[i] = function->arguments[i]
                           ? evaluate_as(function->arguments[i], node->children[i], evaluation)
                           : evaluate_whole(node->children[i], evaluation);
        if (!arguments[i].kind)
            return NO_VALUE;
    }
    struct value result = function_call(function, arguments, evaluation->scratch);
    return result.kind ? result : fail(evaluation, "`%s` has no result here", function->name);
}

struct value expression_evaluate(const struct node *node, struct evaluation *evaluation)
{
    if (node->value.kind)
        return node->value;
    struct value test;
    switch (node->kind) {
    case NODE_PRINCIPAL:
        return evaluation->request->principal;
    case NODE_ACTION:
        return evaluation->request->action;
    case NODE_RESOURCE:
        return evaluation->request->resource;
    case NODE_CONTEXT:
        return evaluation->request->context;
    case NODE_IF:
        test = evaluate_as(VALUE_BOOL, node->children[0], evaluation);
        return test.kind ? expression_evaluate(node->children[test.number ? 1 : 2], evaluation)
                         : test;
    case NODE_AND:
    case NODE_OR:
        return evaluate_chain(node, evaluation);
    case NODE_NOT:
        test = evaluate_as(VALUE_BOOL, node->children[0], evaluation->negated ?: evaluation);
        return test.kind ? value_of_bool(!test.number) : test;
    case NODE_NEGATE:
    case NODE_ADD:
    case NODE_SUBTRACT:
    case NODE_MULTIPLY:
        return evaluate_arithmetic(node, evaluation);
    case NODE_IN:
    case NODE_IS:
        return evaluate_entity_test(node, evaluation);
    case NODE_HAS:
        return evaluate_has(node, evaluation);
    case NODE_LIKE:
        return evaluate_like(node, evaluation);
    case NODE_ATTRIBUTE:
        return evaluate_attribute(node, evaluation);
    case NODE_SET:
        return evaluate_set(node, evaluation);
    case NODE_RECORD:
        return evaluate_record(node, evaluation);
    case NODE_FUNCTION:
        return evaluate_function(node, evaluation);
    case NODE_TEMPORAL:
        return monitor_evaluate(evaluation->monitor, node->plan, evaluation->request,
                                &evaluation->error);
    default:
        return evaluate_comparison(node, evaluation);
    }
}

static inline bool constraint_admits(const struct constraint *constraint, struct value entity)
{
    return (constraint->type.len == 0 || slice_equal(constraint->type, entity_type(entity))) &&
           (constraint->op == SCOPE_ANY || value_equal(constraint->entities[0]->value, entity));
}

bool rule_scope_admits(const struct rule *rule, const struct event *request)
{
    return (rule->action.op == SCOPE_ANY || rule_names_action(rule, request->action)) &&
           constraint_admits(&rule->principal, request->principal) &&
           constraint_admits(&rule->resource, request->resource);
}

struct value rule_evaluate(const struct rule *rule, struct evaluation *evaluation)
{
    struct value applies =
        value_of_bool(constraint_admits(&rule->principal, evaluation->request->principal) &&
                      constraint_admits(&rule->resource, evaluation->request->resource));
    for (size_t i = 0; i < rule->condition_count && applies.kind && applies.number; i++)
        applies = evaluate_as(VALUE_BOOL, rule->conditions[i], evaluation);
    return applies;
}

struct value rule_evaluate_exceptions(const struct rule *rule, struct evaluation *evaluation,
                                      const struct event *other)
{
    struct evaluation negated = { .request = other,
                                  .monitor = evaluation->monitor,
                                  .scratch = evaluation->scratch,
                                  .negated = evaluation };
    evaluation->negated = &negated;
    struct value applies = rule_evaluate(rule, evaluation);
    evaluation->negated = NULL;
    evaluation->error = negated.error ?: evaluation->error;
    return applies;
}

static void assign_path_slot(struct node *access, struct request_paths *paths)
{
    const struct node *subject = access->children[0];
    if (subject->kind != NODE_CONTEXT && subject->slot == 0)
        return;
    uint32_t slot = 1;
    while (slot < PATH_SLOTS && paths->nodes[slot] && !node_equal(paths->nodes[slot], access))
        slot++;
    if (slot < PATH_SLOTS) {
        paths->nodes[slot] = access;
        access->slot = slot;
    }
}

void expression_prepare(struct node *node, struct request_paths *paths, struct arena *arena)
{
    if (node->kind == NODE_TEMPORAL)
        return;
    bool is_constant = true;
    for (size_t i = 0; i < node->count; i++) {
        const struct node *child = node->children[i];
        expression_prepare(node->children[i], paths, arena);
        is_constant &= (child->kind == NODE_FIELD ? child->children[0] : child)->value.kind != 0;
    }
    static const struct event no_request;
    if (node->kind == NODE_ATTRIBUTE)
        assign_path_slot(node, paths);
    else if (is_constant &&
             (node->kind == NODE_SET || node->kind == NODE_RECORD || node->kind == NODE_FUNCTION))
        node->value = expression_evaluate(
            node, &(struct evaluation){ .request = &no_request, .scratch = arena });
}
