#include "mcp/tool_types.h"

#include <stdio.h>

#include "lib/base/text.h"

#define UNKNOWN_NAME "Unknown"

/* A type, and how many levels it has. */
struct shape {
    const struct type *type;
    int height;
    bool is_nullable;
};

/* An entry of `$defs` that the current tool has used. Its shape is unknown while it is being made,
 * which cuts a type that would contain itself. */
struct definition {
    struct map_entry entry;
    struct shape shape;
};

struct builder {
    struct arena *arena;
    struct shape unknown;
    const json_t *own_definitions, *shared_definitions;
    struct map used;
    long steps_left;
};

static const struct {
    const char *name;
    enum value_kind kind;
} formats[] = {
    { "date-time", VALUE_DATETIME },
    { "date", VALUE_DATETIME },
    { "duration", VALUE_DURATION },
    { "ipv4", VALUE_IP },
    { "ipv6", VALUE_IP },
    { "decimal", VALUE_DECIMAL },
};

static bool is_word(const json_t *json, const char *word)
{
    return json_string_length(json) == strlen(word) && text_equal(json_string_value(json), word);
}

static struct shape shape_of_kind(enum value_kind kind)
{
    return (struct shape){ type_of_kind(kind), 1, false };
}

static struct shape shape_of(struct builder *builder, const json_t *schema, int depth);

static struct shape shape_of_string(const json_t *schema)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (is_word(json_object_get(schema, "format"), formats[i].name))
            return shape_of_kind(formats[i].kind);
    return shape_of_kind(VALUE_STRING);
}

static struct shape shape_of_object(struct builder *builder, const json_t *schema, int depth)
{
    json_t *properties = json_object_get(schema, "properties"), *property;
    const json_t *required = json_object_get(schema, "required");
    builder->steps_left -= (long)(json_object_size(properties) + json_array_size(required));
    if (builder->steps_left < 0)
        return builder->unknown;

    struct attribute *attributes = NULL;
    size_t count = 0;
    int height = 0;
    const char *name;
    json_object_foreach(properties, name, property)
    {
        struct shape shape = shape_of(builder, property, depth + 1);
        height = shape.height > height ? shape.height : height;
        *ARENA_APPEND(builder->arena, attributes, count) =
            (struct attribute){ arena_copy(builder->arena, slice_of_string(name)), shape.type,
                                .is_optional = true, .is_nullable = shape.is_nullable };
    }
    const struct type *record = type_of_record(builder->arena, attributes, count);
    for (size_t i = 0; attributes && i < json_array_size(required); i++) {
        name = json_plain_string(json_array_get(required, i));
        const struct attribute *found = name ? type_attribute(record, slice_of_string(name)) : NULL;
        if (found)
            attributes[found - attributes].is_optional = false;
    }
    return (struct shape){ record, height + 1, false };
}

/* The schema as the one type that `name` names. */
static struct shape shape_as(struct builder *builder, const json_t *schema, const json_t *name,
                             int depth)
{
    if (--builder->steps_left < 0)
        return builder->unknown;
    if (is_word(name, "string"))
        return shape_of_string(schema);
    if (is_word(name, "boolean"))
        return shape_of_kind(VALUE_BOOL);
    if (is_word(name, "integer") || is_word(name, "number") || is_word(name, "float"))
        return shape_of_kind(VALUE_LONG);
    if (is_word(name, "object"))
        return shape_of_object(builder, schema, depth);
    if (!is_word(name, "array"))
        return builder->unknown;
    struct shape element = shape_of(builder, json_object_get(schema, "items"), depth + 1);
    return (struct shape){ type_of_set(builder->arena, element.type), element.height + 1, false };
}

/* `choices` holds either schemas, or the names of types of `schema`. */
static struct shape shape_of_union(struct builder *builder, const json_t *schema,
                                   const json_t *choices, int depth)
{
    struct attribute *attributes = NULL;
    size_t count = 0;
    struct shape whole = { .height = 1 }, shape = builder->unknown;
    for (size_t i = 0; i < json_array_size(choices) && --builder->steps_left >= 0; i++) {
        const json_t *choice = json_array_get(choices, i);
        if (is_word(schema ? choice : json_object_get(choice, "type"), "null")) {
            whole.is_nullable = true;
            continue;
        }
        shape = schema ? shape_as(builder, schema, choice, depth + 1)
                       : shape_of(builder, choice, depth + 1);
        whole.height = shape.height >= whole.height ? shape.height + 1 : whole.height;
        whole.is_nullable |= shape.is_nullable;
        char name[32];
        snprintf(name, sizeof(name), "typeChoice%zu", i);
        *ARENA_APPEND(builder->arena, attributes, count) =
            (struct attribute){ arena_copy(builder->arena, slice_of_string(name)), shape.type,
                                .is_optional = true };
    }
    if (count == 0 || (schema && count == 1))
        return (struct shape){ shape.type, shape.height, whole.is_nullable };
    struct type *record = type_of_record(builder->arena, attributes, count);
    record->is_union = true;
    whole.type = record;
    return whole;
}

static struct shape shape_of_reference(struct builder *builder, const json_t *reference, int depth)
{
    struct slice name = slice_of(json_string_value(reference), json_string_length(reference));
    if (!slice_skip_prefix(&name, "#/$defs/"))
        return builder->unknown;
    struct definition *definition = map_find(&builder->used, name);
    if (!definition) {
        definition = ARENA_NEW(builder->arena, struct definition);
        definition->shape = builder->unknown;
        map_insert(&builder->used, &definition->entry, name);
        const char *key = (const char *)name.ptr;
        const json_t *schema = json_object_getn(builder->own_definitions, key, name.len)
                                   ?: json_object_getn(builder->shared_definitions, key, name.len);
        definition->shape = shape_of(builder, schema, depth + 1);
    }
    return depth + definition->shape.height <= TYPE_DEPTH_MAX ? definition->shape
                                                              : builder->unknown;
}

/* `depth` counts the levels above this one. */
static struct shape shape_of(struct builder *builder, const json_t *schema, int depth)
{
    if (depth + 3 > TYPE_DEPTH_MAX)
        return builder->unknown;
    const json_t *type = json_object_get(schema, "type");
    const json_t *reference = json_object_get(schema, "$ref");
    const json_t *choices = json_object_get(schema, "anyOf") ?: json_object_get(schema, "oneOf");
    struct shape shape = reference             ? shape_of_reference(builder, reference, depth)
                         : json_is_array(type) ? shape_of_union(builder, schema, type, depth)
                         : type                ? shape_as(builder, schema, type, depth)
                                               : shape_of_union(builder, NULL, choices, depth);
    shape.is_nullable |= json_is_true(json_object_get(schema, "nullable"));
    return shape;
}

/* Arguments are an object, whatever the schema says. */
static const struct type *input_type(struct builder *builder, const json_t *schema)
{
    builder->own_definitions = json_object_get(schema, "$defs");
    struct shape shape = json_object_get(schema, "$ref") ? shape_of(builder, schema, 0)
                                                         : shape_of_object(builder, schema, 0);
    map_done(&builder->used);
    builder->used = (struct map){ 0 };
    bool is_record = shape.type->kind == VALUE_RECORD && !shape.type->is_union;
    return is_record ? shape.type : type_of_record(builder->arena, NULL, 0);
}

/* `taken` maps each Cedar name so far to the name that it came from. */
static int take_cedar_name(json_t *taken, const char *what, const char *name, struct error *err)
{
    AUTO_FREE char *cedar = catalog_namespace(name);
    const char *other = json_string_value(json_object_get(taken, cedar));
    if (other)
        return error_set(err, -EEXIST,
                         "the %s \"%.200s\" and \"%.200s\" normalize to the same Cedar name", what,
                         other, name);
    json_object_set_new(taken, cedar, json_string(name));
    return 0;
}

static int add_tools(struct catalog *catalog, const struct listing *listing, struct error *err)
{
    AUTO_FREE char *unknown = string_format("%s::" UNKNOWN_NAME, catalog->space);
    struct builder builder = {
        .arena = &catalog->arena,
        .unknown = { type_of_entity(&catalog->arena, slice_of_string(unknown)), 1, false },
        .shared_definitions = listing->definitions,
        .steps_left = TOOL_TYPES_STEPS_MAX,
    };
    AUTO_JSON json_t *taken = json_object();
    const char *name;
    json_t *schema;
    json_object_foreach(listing->tools, name, schema)
    {
        int r = take_cedar_name(taken, "tools", name, err);
        if (r < 0)
            return r;
        const struct type *input = input_type(&builder, schema);
        if (builder.steps_left < 0 || !catalog_add_tool(catalog, slice_of_string(name), input))
            return error_set(err, -E2BIG, "the tools' schemas unfold to more than %d parts",
                             TOOL_TYPES_STEPS_MAX);
    }
    return 0;
}

int tool_types_build(const char *server, const struct listing *listing, struct catalog **ret,
                     struct error *err)
{
    struct catalog *catalog = catalog_new(server);
    int r = add_tools(catalog, listing, err);
    if (r < 0)
        catalog_free(catalog);
    else
        *ret = catalog;
    return r;
}

int tool_types_check_namespaces(const struct strings *servers, struct error *err)
{
    AUTO_STRINGS struct strings reserved = { 0 };
    strings_split(&reserved, "Box __cedar true false if then else in is like has", ' ');
    AUTO_JSON json_t *taken = json_object();
    for (size_t i = 0; i < servers->count; i++) {
        AUTO_FREE char *space = catalog_namespace(servers->items[i]);
        if (strings_contain(&reserved, space))
            return error_set(err, -EINVAL,
                             "invalid MCP server \"%s\": `%s` is reserved, so it cannot be the "
                             "Cedar namespace of its tools",
                             servers->items[i], space);
        int r = take_cedar_name(taken, "MCP servers", servers->items[i], err);
        if (r < 0)
            return r;
    }
    return 0;
}

static void append_tool(struct buffer *out, const struct action_schema *tool)
{
    struct slice name = entity_id(tool->entity);
    AUTO_FREE char *text = string_copy_n((const char *)name.ptr, name.len);
    AUTO_FREE char *cedar = catalog_namespace(text);
    buffer_printf(out, "\n  type %sInput = ", cedar);
    type_append(out, tool->context->attributes[0].type);
    buffer_append_string(out, ";\n  action ");
    literal_append_string(out, name);
    buffer_printf(out,
                  " appliesTo {\n    principal: [Box::Agent],\n    resource: [Box::Resource],\n"
                  "    context: { input: %sInput }\n  };\n",
                  cedar);
}

void tool_types_append_schema(struct buffer *out, const struct catalog *catalog)
{
    buffer_printf(out, "\nnamespace %s {\n", catalog->space);
    if (catalog->tool_count > 0)
        buffer_append_string(out, "  entity " UNKNOWN_NAME ";\n");
    for (size_t i = 0; i < catalog->tool_count && !out->overflowed; i++)
        append_tool(out, catalog->tools[i]);
    buffer_append_string(out, "}\n");
}
