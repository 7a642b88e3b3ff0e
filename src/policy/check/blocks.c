/* A temporal block against the schema. */
#include "policy/check/names.h"

#define WINDOW_SECONDS_MAX (24 * 60 * 60)

struct block_checker {
    const struct validation *validation;
    const struct action_schema *action; /* of the request being decided; NULL while awaited */
    const struct type *variables[BLOCK_VARIABLES_MAX]; /* NULL if the declared type is unknown */
};

/* No declared entity type can have this name, so it equals only itself. */
static const struct type timepoint = { .kind = VALUE_ENTITY, .name = "Timepoint" };

static void check_formula(struct block_checker *checker, const struct node *node);

static bool is_source_of_change(const struct node *node)
{
    return (node->kind >= NODE_PREDICATE && node->kind <= NODE_SUM) || node->kind == NODE_VARIABLE;
}

static void require_varying(const struct block_checker *checker, const struct node *node,
                            const char *what)
{
    if (node_contains(node, is_source_of_change))
        return;
    report_add(checker->validation->report, node->offset,
               "%s does not vary with the current timepoint; it monitors nothing", what);
    report_hint(checker->validation->report, "a test of the request belongs in `when { ... }`");
}

static const struct type *declared_type(const struct block_checker *checker,
                                        const struct node *declaration)
{
    struct slice name = declaration->name;
    if (slice_is(name, timepoint.name))
        return &timepoint;
    for (enum value_kind kind = VALUE_BOOL; kind <= VALUE_IP; kind++)
        if (kind != VALUE_ENTITY && slice_is(name, type_of_kind(kind)->name))
            return type_of_kind(kind);
    const struct validation *validation = checker->validation;
    check_entity_type(validation, name, declaration->offset, true);
    if (entity_type_is_known(validation->policy, name))
        return type_of_entity(validation->arena, name);
    report_hint(validation->report,
                "the other types are Timepoint, Long, String, Bool and decimal");
    return NULL;
}

static void check_binder(struct block_checker *checker, const struct node *node)
{
    for (size_t i = 1; i <= node_declaration_count(node); i++)
        checker->variables[node->children[i]->children[0]->slot] =
            declared_type(checker, node->children[i]);
    const struct node *summed = node->children[node->count - 1];
    const struct type *type = node->kind == NODE_SUM ? checker->variables[summed->slot] : NULL;
    if (type && type->kind != VALUE_LONG)
        report_add(checker->validation->report, summed->offset,
                   "cannot sum `%.*s`: sum requires a `Long` summand, but `%.*s` is `%s`. Use "
                   "`count` to count events.",
                   SLICE_FORMAT(summed->name), SLICE_FORMAT(summed->name),
                   show_type(checker->validation, type));
    check_formula(checker, node->children[0]);
}

static const struct type *request_path_type(const struct block_checker *checker,
                                            const struct node *node)
{
    if (node->kind != NODE_ATTRIBUTE)
        return node->kind == NODE_PRINCIPAL  ? &schema_principal_type
               : node->kind == NODE_RESOURCE ? &schema_resource_type
               : checker->action             ? checker->action->context
                                             : NULL;
    const struct validation *validation = checker->validation;
    const struct type *holder = request_path_type(checker, node->children[0]);
    const struct attribute *attribute = holder ? type_attribute(holder, node->name) : NULL;
    if (attribute || !holder)
        return attribute ? attribute->type : NULL;
    if (holder->kind == VALUE_ENTITY || !checker->action)
        report_add(validation->report, node->offset, "entity type `%s` has no attribute `%.*s`",
                   show_type(validation, holder), SLICE_FORMAT(node->name));
    else
        report_add(validation->report, node->offset,
                   "action `%s` has no input field `%.*s` (in `context.%s`)",
                   show_entity(validation, checker->action->entity), SLICE_FORMAT(node->name),
                   show_path(validation, node));
    suggest_attribute(validation, holder, node->name);
    return NULL;
}

static const struct type *term_type(struct block_checker *checker, const struct node *term);

static const struct type *list_type(struct block_checker *checker, const struct node *list)
{
    const struct validation *validation = checker->validation;
    const struct type *element = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct type *type = term_type(checker, list->children[i]);
        if (element && type && !type_equal(element, type))
            report_add(validation->report, list->offset, "the types %s and %s are not compatible",
                       show_type(validation, element), show_type(validation, type));
        element = type;
    }
    return element ? type_of_set(validation->arena, element) : NULL;
}

/* NULL if nothing more can be said of it. */
static const struct type *term_type(struct block_checker *checker, const struct node *term)
{
    const struct validation *validation = checker->validation;
    switch (term->kind) {
    case NODE_VARIABLE:
        return checker->variables[term->slot];
    case NODE_WILDCARD:
        report_add(validation->report, term->offset,
                   "a wildcard (`*` / `_`) cannot be a comparison operand");
        return NULL;
    case NODE_COUNT:
    case NODE_SUM:
        check_binder(checker, term);
        return type_of_kind(VALUE_LONG);
    case NODE_SET:
        return list_type(checker, term);
    case NODE_LITERAL:
        if (term->value.kind != VALUE_ENTITY)
            return type_of_kind(term->value.kind);
        check_entity(validation, term, true);
        return entity_type_is_known(validation->policy, entity_type(term->value))
                   ? type_of_entity(validation->arena, entity_type(term->value))
                   : NULL;
    default:
        return request_path_type(checker, term);
    }
}

static const struct type *event_type(const struct validation *validation,
                                     const struct action_schema *action, bool is_response)
{
    const struct attribute common[] = {
        { .name = SLICE_INIT("callerPrincipal"), .type = &schema_principal_type },
        { .name = SLICE_INIT("callerResource"), .type = &schema_resource_type },
        { .name = SLICE_INIT("requestId"), .type = type_of_kind(VALUE_STRING) },
    };
    struct attribute *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(common); i++)
        *ARENA_APPEND(validation->arena, fields, count) = common[i];
    for (size_t i = 0; i < action->context->attribute_count; i++)
        if (is_response || !slice_is(action->context->attributes[i].name, "output"))
            *ARENA_APPEND(validation->arena, fields, count) = action->context->attributes[i];
    return type_of_record(validation->arena, fields, count);
}

static const struct type *leaf_type(const struct type *type, struct slice path)
{
    for (bool is_last = false; !is_last;) {
        struct slice name = path;
        is_last = !slice_take_until(&path, '.', &name);
        const struct attribute *attribute = type_attribute(type, name);
        if (!attribute)
            return NULL;
        type = attribute->type;
    }
    return type->kind == VALUE_RECORD ? NULL : type;
}

/* `budget` bounds the walk of a server's types, which can share their parts. */
static void list_leaves(const struct type *record, const char *prefix, struct strings *leaves,
                        int *budget)
{
    for (size_t i = 0; i < record->attribute_count && --*budget > 0; i++) {
        const struct attribute *attribute = &record->attributes[i];
        bool is_leaf = attribute->type->kind != VALUE_RECORD;
        AUTO_FREE char *path =
            string_format("%s%.*s%s", prefix, SLICE_FORMAT(attribute->name), is_leaf ? "" : ".");
        if (is_leaf)
            strings_add(leaves, path);
        else
            list_leaves(attribute->type, path, leaves, budget);
    }
}

static void report_unknown_field(const struct validation *validation, const struct node *predicate,
                                 const struct node *field, const struct type *event)
{
    AUTO_STRINGS struct strings leaves = { 0 };
    int budget = 100;
    list_leaves(event, "", &leaves, &budget);
    AUTO_FREE char *declared = strings_join(&leaves, ", ");
    report_add(validation->report, field->offset,
               "predicate `%s::%.*s` mentions field `%.*s`, which is not declared on that event "
               "(declared fields: %s)",
               show_entity(validation, predicate->value), SLICE_FORMAT(predicate->name),
               SLICE_FORMAT(field->name), declared);
    struct suggestion suggestion = { .given = field->name };
    for (size_t i = 0; i < leaves.count; i++)
        suggestion_offer(&suggestion, slice_of_string(leaves.items[i]));
    report_suggest(validation->report, &suggestion);
}

static void check_pattern(struct block_checker *checker, const struct node *predicate,
                          const struct node *field, const struct type *event)
{
    const struct validation *validation = checker->validation;
    const struct node *term = field->children[0];
    const struct type *expected = event ? leaf_type(event, field->name) : NULL;
    if (event && !expected)
        report_unknown_field(validation, predicate, field, event);
    if (term->kind == NODE_SET)
        report_add(validation->report, term->offset,
                   "temporal predicate arguments cannot contain array constants; write one block "
                   "for each value");
    if (term->kind == NODE_SET || term->kind == NODE_WILDCARD)
        return;
    const struct type *got = term_type(checker, term);
    struct slice id = entity_id(predicate->value);
    if (expected && got && !type_equal(expected, got))
        report_add(validation->report, term->offset,
                   "argument `%.*s` of `%.*s` expects `%s` but got `%s`", SLICE_FORMAT(field->name),
                   SLICE_FORMAT(id), show_type(validation, expected), show_type(validation, got));
}

static void check_predicate(struct block_checker *checker, const struct node *node)
{
    const struct validation *validation = checker->validation;
    const struct action_schema *action = action_find(validation->policy, node->value);
    bool has_kind = slice_is_one_of(node->name, "request response error");

    if (!has_kind || (!action && !type_is_awaited(validation->policy, entity_type(node->value)))) {
        struct slice id = entity_id(node->value);
        report_add(validation->report, node->offset,
                   "predicate `%s::%.*s` does not name a declared event (no event kind `%.*s` "
                   "derived for action `%.*s`)",
                   show_entity(validation, node->value), SLICE_FORMAT(node->name),
                   SLICE_FORMAT(node->name), SLICE_FORMAT(id));
        if (has_kind)
            suggest_action(validation, node->value);
        else
            report_hint(validation->report, "the kinds are `request`, `response` and `error`");
        return;
    }
    const struct type *event =
        action ? event_type(validation, action, slice_is(node->name, "response")) : NULL;
    for (size_t i = 0; i < node->count; i++)
        check_pattern(checker, node, node->children[i], event);
}

static void check_comparison(struct block_checker *checker, const struct node *node)
{
    const struct validation *validation = checker->validation;
    const struct type *a = term_type(checker, node->children[0]);
    const struct type *b = term_type(checker, node->children[1]);
    bool is_equality = node->kind == NODE_EQUAL || node->kind == NODE_NOT_EQUAL;
    if (!a || !b ||
        (is_equality ? type_equal(a, b) : a->kind == VALUE_LONG && b->kind == VALUE_LONG))
        return;
    report_add(validation->report, node->offset, "%s, got `%s` and `%s`",
               is_equality ? "equality requires both sides to have the same type"
                           : "comparison requires numeric operands on both sides",
               show_type(validation, a), show_type(validation, b));
}

static void check_past(struct block_checker *checker, const struct node *node)
{
    const struct node *window = node->children[0];
    if (window->value.number > WINDOW_SECONDS_MAX)
        report_add(checker->validation->report, window->offset,
                   "temporal window `%.*s` exceeds the maximum allowed window `24h` set by the "
                   "event schema's `max_window`; shorten this window to at most `24h`, or raise "
                   "`max_window` in the event schema",
                   SLICE_FORMAT(window->name));
    for (size_t i = 1; i < node->count; i++) {
        require_varying(checker, node->children[i],
                        node->kind == NODE_FORMERLY   ? "the operand of `formerly`"
                        : node->kind == NODE_PREVIOUS ? "the operand of `previous`"
                        : i == 1                      ? "the right side of `since`"
                                                      : "the left side of `since`");
        check_formula(checker, node->children[i]);
    }
}

static void check_timepoint(const struct block_checker *checker, const struct node *variable)
{
    const struct type *type = checker->variables[variable->slot];
    if (type && type != &timepoint)
        report_add(checker->validation->report, variable->offset,
                   "`%.*s` is `%s`, but a `tp` variable must be declared `Timepoint`",
                   SLICE_FORMAT(variable->name), show_type(checker->validation, type));
}

static void check_formula(struct block_checker *checker, const struct node *node)
{
    if (node->kind == NODE_PREDICATE)
        check_predicate(checker, node);
    else if (node->kind == NODE_TIMEPOINT)
        check_timepoint(checker, node->children[0]);
    else if (node->kind == NODE_EXISTS)
        check_binder(checker, node);
    else if (node_is_past_operator(node))
        check_past(checker, node);
    else if (node_is_comparison(node))
        check_comparison(checker, node);
    else
        for (size_t i = 0; i < node->count; i++)
            check_formula(checker, node->children[i]);
}

static void check_conjuncts(const struct block_checker *checker, const struct node *node)
{
    if (node->kind != NODE_AND)
        require_varying(checker, node, "this `when`/`unless` conjunct");
    for (size_t i = 0; node->kind == NODE_AND && i < node->count; i++)
        check_conjuncts(checker, node->children[i]);
}

void check_block(const struct validation *validation, const struct node *block)
{
    struct block_checker checker = { .validation = validation };
    struct action_list actions = actions_in_scope(validation);
    check_conjuncts(&checker, block->children[0]);
    if (actions.count == 0)
        check_formula(&checker, block->children[0]);
    for (size_t i = 0; i < actions.count; i++) {
        checker.action = actions.items[i];
        check_formula(&checker, block->children[0]);
    }
}
