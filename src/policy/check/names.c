#include "policy/check/names.h"

bool type_is_awaited(const struct policy *policy, struct slice type)
{
    const struct server *server = server_of_type(policy, type);
    return server && !server->catalog;
}

static bool is_in_namespace(struct slice type, const char *name)
{
    struct slice space;
    return slice_take_until(&type, ':', &space) && slice_skip_prefix(&type, ":") &&
           slice_is(type, name);
}

const struct action_schema *action_find(const struct policy *policy, struct value entity)
{
    for (size_t i = 0; i < FIXED_ACTION_COUNT; i++)
        if (value_equal(schema_actions[i].entity, entity))
            return &schema_actions[i];
    const struct server *server = server_of_type(policy, entity_type(entity));
    if (!server || !server->catalog || !is_in_namespace(entity_type(entity), "Action"))
        return NULL;
    return catalog_find(server->catalog, entity_id(entity));
}

static const struct entity_schema *entity_schema_find(struct slice type)
{
    for (const struct entity_schema *schema = schema_entities; schema->name; schema++)
        if (slice_is(type, schema->name))
            return schema;
    return NULL;
}

bool entity_type_is_known(const struct policy *policy, struct slice type)
{
    return entity_schema_find(type) || slice_is(type, "Box::Action") ||
           (server_of_type(policy, type) &&
            (is_in_namespace(type, "Action") || is_in_namespace(type, "Unknown")));
}

static void add_named_actions(const struct validation *validation, const struct node *node,
                              struct action_list *list)
{
    const struct action_schema *action =
        node->kind == NODE_LITERAL && node->value.kind == VALUE_ENTITY
            ? action_find(validation->policy, node->value)
            : NULL;
    for (size_t i = 0; action && i < list->count; i++)
        if (list->items[i] == action)
            return;
    if (action)
        *ARENA_APPEND(validation->arena, list->items, list->count) = action;
    for (size_t i = 0; i < node->count; i++)
        add_named_actions(validation, node->children[i], list);
}

struct action_list actions_in_scope(const struct validation *validation)
{
    const struct rule *rule = validation->rule;
    struct action_list list = { 0 };
    for (size_t i = 0; i < rule->action.count; i++)
        add_named_actions(validation, rule->action.entities[i], &list);
    if (rule->action.op == SCOPE_ANY) {
        for (size_t i = 0; i < FIXED_ACTION_COUNT; i++)
            *ARENA_APPEND(validation->arena, list.items, list.count) = &schema_actions[i];
        for (size_t i = 0; i < rule->condition_count; i++)
            add_named_actions(validation, rule->conditions[i], &list);
    }
    return list;
}

const char *show_entity(const struct validation *validation, struct value entity)
{
    struct buffer text = buffer_with_limit(SHOWN_TYPE_MAX);
    literal_append_entity(&text, entity);
    return arena_take(validation->arena, buffer_take_string(&text));
}

const char *show_type(const struct validation *validation, const struct type *type)
{
    struct buffer text = buffer_with_limit(SHOWN_TYPE_MAX);
    type_append(&text, type);
    return arena_take(validation->arena, buffer_take_string(&text));
}

static void append_path(struct buffer *out, const struct node *node)
{
    if (node->children[0]->kind == NODE_ATTRIBUTE) {
        append_path(out, node->children[0]);
        buffer_append_byte(out, '.');
    }
    buffer_append(out, node->name.ptr, node->name.len);
}

const char *show_path(const struct validation *validation, const struct node *node)
{
    struct buffer text = buffer_with_limit(SHOWN_TYPE_MAX);
    append_path(&text, node);
    return arena_take(validation->arena, buffer_take_string(&text));
}

void suggest_action(const struct validation *validation, struct value given)
{
    if (!validation->report->takes_hint)
        return;
    struct suggestion suggestion = { .given = entity_id(given) };
    const struct server *server = server_of_type(validation->policy, entity_type(given));
    const struct catalog *catalog = server ? server->catalog : NULL;
    const struct action_schema *best = NULL;
    for (size_t i = 0; i < (catalog ? catalog->tool_count : FIXED_ACTION_COUNT); i++) {
        const struct action_schema *action = catalog ? catalog->tools[i] : &schema_actions[i];
        if (suggestion_offer(&suggestion, entity_id(action->entity)))
            best = action;
    }
    if (best)
        report_hint(validation->report, "did you mean `%s`?",
                    show_entity(validation, best->entity));
    else if (!server && is_in_namespace(entity_type(given), "Action") &&
             !slice_is(entity_type(given), "Box::Action"))
        report_hint(validation->report, "no declared MCP server has this namespace");
}

void suggest_attribute(const struct validation *validation, const struct type *record,
                       struct slice given)
{
    if (!validation->report->takes_hint)
        return;
    struct suggestion suggestion = { .given = given };
    AUTO_BUFFER struct buffer names = buffer_with_limit(REPORT_HINT_MAX / 2);
    for (size_t i = 0; i < record->attribute_count; i++) {
        suggestion_offer(&suggestion, record->attributes[i].name);
        buffer_printf(&names, "%s%.*s", i ? ", " : "", SLICE_FORMAT(record->attributes[i].name));
    }
    report_suggest(validation->report, &suggestion);
    if (names.len > 0 && !names.overflowed)
        report_hint(validation->report, "the fields here are %s", buffer_string(&names));
}

void check_entity_type(const struct validation *validation, struct slice type, uint32_t offset,
                       bool is_temporal)
{
    if (entity_type_is_known(validation->policy, type))
        return;
    if (is_temporal)
        report_add(validation->report, offset, "unknown entity type `%.*s`", SLICE_FORMAT(type));
    else
        validation_refuse(validation, offset, "unrecognized entity type `%.*s`",
                          SLICE_FORMAT(type));
    struct suggestion suggestion = { .given = type };
    for (const struct entity_schema *schema = schema_entities; schema->name; schema++)
        suggestion_offer(&suggestion, slice_of_string(schema->name));
    report_suggest(validation->report, &suggestion);
}

static void check_member(const struct validation *validation, const struct entity_schema *schema,
                         const struct node *literal, bool is_temporal)
{
    for (size_t i = 0; i < schema->member_count; i++)
        if (value_equal(schema->members[i], literal->value))
            return;
    struct slice id = entity_id(literal->value);
    if (is_temporal)
        report_add(validation->report, literal->offset,
                   "`%s` is an enum entity type, and `\"%.*s\"` is not one of its permitted ids",
                   schema->name, SLICE_FORMAT(id));
    else
        report_add(validation->report, literal->offset,
                   "for policy `policy_%zu`: entity `%s` is of an enumerated entity type, but "
                   "`\"%.*s\"` is not declared as a valid eid",
                   validation->rule->index, show_entity(validation, literal->value),
                   SLICE_FORMAT(id));

    struct suggestion suggestion = { .given = id };
    AUTO_BUFFER struct buffer ids = buffer_with_limit(REPORT_HINT_MAX);
    for (size_t i = 0; i < schema->member_count; i++) {
        struct slice member = entity_id(schema->members[i]);
        suggestion_offer(&suggestion, member);
        buffer_printf(&ids, "%s%.*s", i ? ", " : "", SLICE_FORMAT(member));
    }
    report_suggest(validation->report, &suggestion);
    report_hint(validation->report, "its values are %s", buffer_string(&ids));
}

void check_entity(const struct validation *validation, const struct node *literal, bool is_temporal)
{
    struct slice type = entity_type(literal->value);
    if (!type_is_action(type)) {
        const struct entity_schema *schema = entity_schema_find(type);
        if (schema && schema->member_count > 0)
            check_member(validation, schema, literal, is_temporal);
        check_entity_type(validation, type, literal->offset, is_temporal);
    } else if (!action_find(validation->policy, literal->value) &&
               !(type_is_awaited(validation->policy, type) && is_in_namespace(type, "Action"))) {
        validation_refuse(validation, literal->offset, "unrecognized action `%s`",
                          show_entity(validation, literal->value));
        suggest_action(validation, literal->value);
    }
}
