/* Cedar's strict validation. A rule is typed once for each action in its scope. A Bool whose value
 * is certain for that action hides the branch that cannot run, and a `has` that must have been true
 * makes its optional attribute safe to read. A type is NULL after a finding. */

#include "lib/base/text.h"
#include "policy/check/guards.h"
#include "policy/check/names.h"

/* Typing an expression leaves on `guards` those that hold when it is true. */
struct checker {
    const struct validation *validation;
    const struct action_schema *action;
    struct guards guards;
};

#define ANY_BOOL type_of_kind(VALUE_BOOL)
#define refuse(checker, at, ...) validation_refuse((checker)->validation, (at)->offset, __VA_ARGS__)

static const struct type *check(struct checker *checker, const struct node *node);

/* Cedar's singleton types, which carry a certainty through a record. */
static const struct type true_type = { .kind = VALUE_BOOL }, false_type = { .kind = VALUE_BOOL };

static const struct type *certainly(bool truth)
{
    return truth ? &true_type : &false_type;
}

static const struct type *negated(const struct type *operand)
{
    return operand == &true_type ? &false_type : operand == &false_type ? &true_type : operand;
}

static const struct type *refuse_type(const struct checker *checker, const struct node *at,
                                      const char *expected, const struct type *got)
{
    if (got)
        refuse(checker, at, "unexpected type: expected %s but saw %s", expected,
               show_type(checker->validation, got));
    return NULL;
}

static bool has_kind(const struct type *type, enum value_kind kind)
{
    return type && type->kind == kind;
}

static const struct type *check_value(struct checker *checker, const struct node *node)
{
    size_t held = checker->guards.count;
    const struct type *type = check(checker, node);
    checker->guards.count = held;
    return type;
}

static const struct type *require(const struct checker *checker, const struct node *node,
                                  const struct type *type, enum value_kind kind)
{
    if (has_kind(type, kind) || kind == VALUE_NONE)
        return type;
    return refuse_type(checker, node, kind_name(kind), type);
}

static const struct type *check_as(struct checker *checker, const struct node *node,
                                   enum value_kind kind)
{
    return require(checker, node, check_value(checker, node), kind);
}

static const struct type *check_condition(struct checker *checker, const struct node *node)
{
    return require(checker, node, check(checker, node), VALUE_BOOL);
}

/* Of two equal types, keeps only the certainties that they share. */
static const struct type *widen(struct arena *arena, const struct type *a, const struct type *b)
{
    if (a == b || a->kind != VALUE_RECORD)
        return a != b && a->kind == VALUE_BOOL ? type_of_kind(VALUE_BOOL) : a;
    struct attribute *attributes = ARENA_ARRAY(arena, struct attribute, a->attribute_count);
    for (size_t i = 0; i < a->attribute_count; i++) {
        attributes[i] = a->attributes[i];
        attributes[i].type = widen(arena, a->attributes[i].type, b->attributes[i].type);
    }
    return type_of_record(arena, attributes, a->attribute_count);
}

static const struct type *unify(const struct checker *checker, const struct node *at,
                                const struct type *a, const struct type *b)
{
    if (!a || !b)
        return NULL;
    if (type_equal(a, b))
        return widen(checker->validation->arena, a, b);
    const struct validation *validation = checker->validation;
    report_add(validation->report, at->offset, "the types %s and %s are not compatible",
               show_type(validation, a), show_type(validation, b));
    return NULL;
}

static const struct type *check_all(struct checker *checker, struct node *const *conditions,
                                    size_t count)
{
    size_t held = checker->guards.count;
    const struct type *result = certainly(true);
    for (size_t i = 0; i < count; i++) {
        const struct type *next = check_condition(checker, conditions[i]);
        if (next == &false_type) {
            checker->guards.count = held;
            return next;
        }
        if (next != &true_type)
            result = ANY_BOOL;
    }
    return result;
}

static const struct type *check_any(struct checker *checker, const struct node *node)
{
    size_t held = checker->guards.count;
    const struct type *result = certainly(false);
    for (size_t i = 0; i < node->count; i++) {
        struct saved_guards earlier = guards_save(&checker->guards, held);
        const struct type *next = check_condition(checker, node->children[i]);
        if (next == &true_type)
            return next;
        if (result != &false_type)
            guards_restore(&checker->guards, held, earlier, next != &false_type);
        if (next != &false_type)
            result = ANY_BOOL;
    }
    return result;
}

static const struct type *check_if(struct checker *checker, const struct node *node)
{
    size_t held = checker->guards.count;
    const struct type *test = check_condition(checker, node->children[0]);
    if (test == &false_type) {
        checker->guards.count = held;
        return check(checker, node->children[2]);
    }
    const struct type *then = check(checker, node->children[1]);
    if (test == &true_type)
        return then;
    struct saved_guards saved = guards_save(&checker->guards, held);
    const struct type *otherwise = check(checker, node->children[2]);
    guards_restore(&checker->guards, held, saved, true);
    return unify(checker, node, then, otherwise);
}

static const struct type *check_holder(const struct checker *checker, const struct node *node,
                                       const struct type *subject)
{
    if (has_kind(subject, VALUE_RECORD) || has_kind(subject, VALUE_ENTITY))
        return subject;
    return refuse_type(checker, node, "an entity or a record", subject);
}

static const struct type *check_has(struct checker *checker, const struct node *node)
{
    size_t held = checker->guards.count;
    const struct type *subject = check_value(checker, node->children[0]), *result = certainly(true);
    for (struct has_guard guard = { node, 1 }; guard.depth < node->count; guard.depth++) {
        if (!check_holder(checker, node->children[0], subject))
            return NULL;
        const struct attribute *attribute =
            type_attribute(subject, value_bytes(node->children[guard.depth]->value));
        if (!attribute) {
            checker->guards.count = held;
            return certainly(false);
        }
        if (attribute->is_optional && !guards_hold(&checker->guards, 0, guard)) {
            result = ANY_BOOL;
            guards_add(&checker->guards, guard);
        }
        subject = attribute->type;
    }
    return result;
}

static const char *show_attribute(const struct checker *checker, const struct node *node,
                                  const struct type *holder)
{
    const struct validation *validation = checker->validation;
    const struct node *root = node;
    while (root->kind == NODE_ATTRIBUTE)
        root = root->children[0];
    const char *path = show_path(validation, node);
    char *text =
        holder->kind == VALUE_ENTITY
            ? string_format("`%.*s` on entity type `%s`", SLICE_FORMAT(node->name), holder->name)
        : root->kind == NODE_CONTEXT
            ? string_format("`%s` in context for %s", path,
                            show_entity(validation, checker->action->entity))
            : string_format("`%s`", path);
    return arena_take(validation->arena, text);
}

static const struct type *check_attribute(struct checker *checker, const struct node *node)
{
    const struct node *subject = node->children[0];
    const struct type *holder = check_holder(checker, subject, check_value(checker, subject));
    if (!holder)
        return NULL;
    const struct attribute *attribute = type_attribute(holder, node->name);
    if (!attribute) {
        refuse(checker, node, "attribute %s not found", show_attribute(checker, node, holder));
        suggest_attribute(checker->validation, holder, node->name);
        return NULL;
    }
    if (attribute->is_optional && !guards_cover(&checker->guards, 0, subject, node->name)) {
        refuse(checker, node, "unable to guarantee safety of access to optional attribute %s",
               show_attribute(checker, node, holder));
        report_hint(checker->validation->report, "test it first, with `has %.*s &&`",
                    SLICE_FORMAT(node->name));
    }
    return attribute->type;
}

static struct value known_value(const struct checker *checker, const struct node *node)
{
    return node->kind == NODE_ACTION    ? checker->action->entity
           : node->kind == NODE_LITERAL ? node->value
                                        : NO_VALUE;
}

static bool are_disjoint(const struct type *a, const struct type *b)
{
    return a->kind == VALUE_ENTITY && b->kind == VALUE_ENTITY && !text_equal(a->name, b->name);
}

static const struct type *check_equal(struct checker *checker, const struct node *node)
{
    const struct type *a = check_value(checker, node->children[0]);
    const struct type *b = check_value(checker, node->children[1]);
    if (!a || !b)
        return NULL;
    struct value left = known_value(checker, node->children[0]);
    struct value right = known_value(checker, node->children[1]);
    if (are_disjoint(a, b))
        return certainly(false);
    if (left.kind && right.kind)
        return certainly(value_equal(left, right));
    return unify(checker, node, a, b) ? ANY_BOOL : NULL;
}

static const struct type *check_ordering(struct checker *checker, const struct node *node)
{
    const struct type *left = check_value(checker, node->children[0]);
    bool is_time = has_kind(left, VALUE_DATETIME) || has_kind(left, VALUE_DURATION);
    if (!is_time && !require(checker, node->children[0], left, VALUE_LONG))
        check_value(checker, node->children[1]);
    else
        check_as(checker, node->children[1], left->kind);
    return ANY_BOOL;
}

/* Whether `value` is among the literal entities of `group`, if that is all that it has. */
static const struct type *known_membership(const struct checker *checker, struct value value,
                                           const struct node *group)
{
    if (group->kind != NODE_SET) {
        struct value member = known_value(checker, group);
        return member.kind ? certainly(value_equal(value, member)) : ANY_BOOL;
    }
    bool is_member = false;
    for (size_t i = 0; i < group->count; i++) {
        struct value member = known_value(checker, group->children[i]);
        if (!member.kind)
            return ANY_BOOL;
        is_member |= value_equal(value, member);
    }
    return certainly(is_member);
}

static const struct type *check_in(struct checker *checker, const struct node *node,
                                   const struct type *entity)
{
    const struct node *group = node->children[1];
    const struct type *right = check_value(checker, group);
    const struct type *member = has_kind(right, VALUE_SET) ? right->element : right;
    if (!has_kind(member, VALUE_ENTITY))
        return refuse_type(checker, group, "an entity or a set of entities", right);
    if (!entity)
        return NULL;
    if (are_disjoint(entity, member))
        return certainly(false);
    struct value value = known_value(checker, node->children[0]);
    if (value.kind == VALUE_ENTITY && type_is_action(entity_type(value)))
        return known_membership(checker, value, group);
    return ANY_BOOL;
}

static const struct type *check_is(struct checker *checker, const struct node *node)
{
    const struct type *entity = check_as(checker, node->children[0], VALUE_ENTITY);
    if (!entity)
        return NULL;
    bool is_of_type = slice_is(node->name, entity->name);
    return is_of_type && node->count > 1 ? check_in(checker, node, entity) : certainly(is_of_type);
}

static const struct type *check_set(struct checker *checker, const struct node *node)
{
    if (node->count == 0) {
        refuse(checker, node, "empty set literals are forbidden in policies");
        return NULL;
    }
    const struct type *element = check_value(checker, node->children[0]);
    for (size_t i = 1; i < node->count; i++)
        element =
            unify(checker, node->children[i], element, check_value(checker, node->children[i]));
    return element ? type_of_set(checker->validation->arena, element) : NULL;
}

static const struct type *check_record(struct checker *checker, const struct node *node)
{
    struct arena *arena = checker->validation->arena;
    struct attribute *attributes = ARENA_ARRAY(arena, struct attribute, node->count);
    bool is_typed = true;
    for (size_t i = 0; i < node->count; i++) {
        attributes[i].name = node->children[i]->name;
        attributes[i].type = check_value(checker, node->children[i]->children[0]);
        is_typed &= attributes[i].type != NULL;
    }
    return is_typed ? type_of_record(arena, attributes, node->count) : NULL;
}

static void check_constructor(const struct checker *checker, const struct node *node)
{
    const struct node *text = node->children[0];
    if (text->kind != NODE_LITERAL)
        refuse(checker, node,
               "extension constructors may not be called with non-literal expressions");
    else if (!function_call(node->function, &text->value, checker->validation->arena).kind)
        refuse(checker, text,
               "error during extension function argument validation: Failed to parse as %s: "
               "`\"%.*s\"`",
               type_of_kind(node->function->result)->name, SLICE_FORMAT(value_bytes(text->value)));
}

static const struct type *check_function(struct checker *checker, const struct node *node)
{
    const struct function *function = node->function;
    const struct type *arguments[FUNCTION_ARGUMENTS_MAX] = { NULL, NULL };
    bool is_typed = true;
    for (size_t i = 0; i < function->arity; i++) {
        arguments[i] = check_as(checker, node->children[i], function->arguments[i]);
        is_typed &= arguments[i] != NULL;
    }
    if (!is_typed)
        return NULL;
    if (!function->method)
        check_constructor(checker, node);
    if (has_kind(arguments[0], VALUE_ENTITY) && function->result == VALUE_BOOL)
        return certainly(false);
    if (has_kind(arguments[0], VALUE_ENTITY)) {
        refuse(checker, node, "unable to guarantee safety of access to tag: no entity has tags");
        return NULL;
    }
    if (has_kind(arguments[0], VALUE_SET) && function->arity == 2)
        unify(checker, node, function->arguments[1] ? arguments[0] : arguments[0]->element,
              arguments[1]);
    return type_of_kind(function->result);
}

static const struct type *check_literal(const struct checker *checker, struct value value)
{
    if (value.kind == VALUE_BOOL)
        return certainly(value.number);
    if (value.kind != VALUE_ENTITY)
        return type_of_kind(value.kind);
    const struct policy *policy = checker->validation->policy;
    struct slice type = entity_type(value);
    if (!entity_type_is_known(policy, type) ||
        (type_is_action(type) && !action_find(policy, value) && !type_is_awaited(policy, type)))
        return NULL;
    return type_of_entity(checker->validation->arena, type);
}

static const struct type *check(struct checker *checker, const struct node *node)
{
    switch (node->kind) {
    case NODE_LITERAL:
        return check_literal(checker, node->value);
    case NODE_PRINCIPAL:
        return &schema_principal_type;
    case NODE_ACTION:
        return check_literal(checker, checker->action->entity);
    case NODE_RESOURCE:
        return &schema_resource_type;
    case NODE_CONTEXT:
        return checker->action->context;
    case NODE_IF:
        return check_if(checker, node);
    case NODE_AND:
        return check_all(checker, node->children, node->count);
    case NODE_OR:
        return check_any(checker, node);
    case NODE_NOT:
        return negated(check_as(checker, node->children[0], VALUE_BOOL));
    case NODE_EQUAL:
        return check_equal(checker, node);
    case NODE_NOT_EQUAL:
        return negated(check_equal(checker, node));
    case NODE_NEGATE:
    case NODE_ADD:
    case NODE_SUBTRACT:
    case NODE_MULTIPLY:
        for (size_t i = 0; i < node->count; i++)
            check_as(checker, node->children[i], VALUE_LONG);
        return type_of_kind(VALUE_LONG);
    case NODE_IN:
        return check_in(checker, node, check_as(checker, node->children[0], VALUE_ENTITY));
    case NODE_HAS:
        return check_has(checker, node);
    case NODE_LIKE:
        check_as(checker, node->children[0], VALUE_STRING);
        return ANY_BOOL;
    case NODE_IS:
        return check_is(checker, node);
    case NODE_ATTRIBUTE:
        return check_attribute(checker, node);
    case NODE_SET:
        return check_set(checker, node);
    case NODE_RECORD:
        return check_record(checker, node);
    case NODE_FUNCTION:
        return check_function(checker, node);
    case NODE_TEMPORAL:
        return ANY_BOOL;
    default:
        return check_ordering(checker, node);
    }
}

bool check_conditions(const struct validation *validation, const struct action_schema *action)
{
    AUTO_FREE struct has_guard *guards = memory_resize(NULL, GUARDS_MAX, sizeof(*guards));
    struct checker checker = { validation, action, { guards, 0, validation->arena } };
    const struct rule *rule = validation->rule;
    return check_all(&checker, rule->conditions, rule->condition_count) != &false_type;
}
