#include "mcp/tool_types.h"

#include <stdio.h>

#include "lib/base/text.h"
#include "policy/catalog.h"

/* A type's number in the catalog, and how many levels it has. */
struct shape {
    int64_t type;
    int height;
    bool is_nullable, is_object;
};

#define UNKNOWN ((struct shape){ VALUE_ENTITY, 1, false, false })

/* An entry of `$defs` that the current tool has used. Its shape is unknown while it is being made,
 * which cuts a type that would contain itself. */
struct used_definition {
    struct map_entry entry;
    struct shape shape;
};

struct type_builder {
    struct arena arena;
    struct buffer *out;
    int64_t next_type;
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
    return (struct shape){ .type = kind, .height = 1 };
}

static int64_t add_type(struct type_builder *builder, enum catalog_entry entry,
                        struct slice members)
{
    message_put_number(builder->out, entry);
    message_put_bytes(builder->out, members);
    return builder->next_type++;
}

static struct shape shape_of(struct type_builder *builder, const json_t *schema, int depth);

static struct shape shape_of_string(const json_t *schema)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (is_word(json_object_get(schema, "format"), formats[i].name))
            return shape_of_kind(formats[i].kind);
    return shape_of_kind(VALUE_STRING);
}

static struct shape shape_of_object(struct type_builder *builder, const json_t *schema, int depth)
{
    json_t *properties = json_object_get(schema, "properties"), *property;
    const json_t *required = json_object_get(schema, "required");
    builder->steps_left -= (long)(json_object_size(properties) + json_array_size(required));
    if (builder->steps_left < 0)
        return UNKNOWN;

    AUTO_JSON json_t *needed = json_object();
    for (size_t i = 0; i < json_array_size(required); i++)
        json_object_set(needed, json_plain_string(json_array_get(required, i)), json_true());
    AUTO_BUFFER struct buffer members = buffer_with_limit(builder->out->max_len);
    int height = 0;
    const char *name;
    json_object_foreach(properties, name, property)
    {
        struct shape shape = shape_of(builder, property, depth + 1);
        height = shape.height > height ? shape.height : height;
        catalog_put_member(&members, name, shape.type, !json_object_get(needed, name),
                           shape.is_nullable);
    }
    return (struct shape){ add_type(builder, CATALOG_RECORD, buffer_slice(&members)), height + 1,
                           .is_object = true };
}

/* The schema as the one type that `name` names. */
static struct shape shape_as(struct type_builder *builder, const json_t *schema, const json_t *name,
                             int depth)
{
    if (--builder->steps_left < 0)
        return UNKNOWN;
    if (is_word(name, "string"))
        return shape_of_string(schema);
    if (is_word(name, "boolean"))
        return shape_of_kind(VALUE_BOOL);
    if (is_word(name, "integer") || is_word(name, "number") || is_word(name, "float"))
        return shape_of_kind(VALUE_LONG);
    if (is_word(name, "object"))
        return shape_of_object(builder, schema, depth);
    if (!is_word(name, "array"))
        return UNKNOWN;
    struct shape element = shape_of(builder, json_object_get(schema, "items"), depth + 1);
    AUTO_BUFFER struct buffer member = buffer_with_limit(KIB);
    catalog_put_member(&member, "", element.type, false, false);
    return (struct shape){ .type = add_type(builder, CATALOG_SET, buffer_slice(&member)),
                           .height = element.height + 1 };
}

/* `choices` holds either schemas, or the names of types of `schema`. */
static struct shape shape_of_union(struct type_builder *builder, const json_t *schema,
                                   const json_t *choices, int depth)
{
    AUTO_BUFFER struct buffer members = buffer_with_limit(builder->out->max_len);
    size_t count = 0;
    struct shape whole = { .height = 1 }, shape = UNKNOWN;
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
        catalog_put_member(&members, name, shape.type, true, false);
        count++;
    }
    if (count == 0 || (schema && count == 1))
        return (struct shape){ shape.type, shape.height, whole.is_nullable, shape.is_object };
    whole.type = add_type(builder, CATALOG_UNION, buffer_slice(&members));
    return whole;
}

static struct shape shape_of_reference(struct type_builder *builder, const json_t *reference,
                                       int depth)
{
    struct slice name = slice_of(json_string_value(reference), json_string_length(reference));
    if (!slice_skip_prefix(&name, "#/$defs/"))
        return UNKNOWN;
    struct used_definition *definition = map_find(&builder->used, name);
    if (!definition) {
        definition = ARENA_NEW(&builder->arena, struct used_definition);
        definition->shape = UNKNOWN;
        map_insert(&builder->used, &definition->entry, name);
        const char *key = (const char *)name.ptr;
        const json_t *schema = json_object_getn(builder->own_definitions, key, name.len)
                                   ?: json_object_getn(builder->shared_definitions, key, name.len);
        definition->shape = shape_of(builder, schema, depth + 1);
    }
    return depth + definition->shape.height <= TYPE_DEPTH_MAX ? definition->shape : UNKNOWN;
}

/* `depth` counts the levels above this one. */
static struct shape shape_of(struct type_builder *builder, const json_t *schema, int depth)
{
    if (depth + 3 > TYPE_DEPTH_MAX)
        return UNKNOWN;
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
static int64_t input_type(struct type_builder *builder, const json_t *schema)
{
    builder->own_definitions = json_object_get(schema, "$defs");
    struct shape shape = json_object_get(schema, "$ref") ? shape_of(builder, schema, 0)
                                                         : shape_of_object(builder, schema, 0);
    map_done(&builder->used);
    return shape.is_object ? shape.type : add_type(builder, CATALOG_RECORD, slice_of("", 0));
}

int tool_types_build(const struct listing *listing, struct buffer *out, struct error *err)
{
    struct type_builder builder = { .out = out,
                                    .next_type = CATALOG_FIRST_TYPE,
                                    .shared_definitions = listing->definitions,
                                    .steps_left = TOOL_TYPES_STEPS_MAX };
    AUTO_BUFFER struct buffer tools = buffer_with_limit(out->max_len);
    AUTO_JSON json_t *taken = json_object();
    const char *name;
    json_t *schema;
    json_object_foreach(listing->tools, name, schema)
    {
        AUTO_FREE char *cedar = catalog_namespace(name);
        const char *other = json_string_value(json_object_get(taken, cedar));
        if (other)
            return error_set(err, -EEXIST,
                             "the tools \"%.200s\" and \"%.200s\" normalize to the same Cedar name",
                             other, name);
        json_object_set_new(taken, cedar, json_string(name));
        catalog_put_member(&tools, name, input_type(&builder, schema), false, false);
        arena_done(&builder.arena);
    }
    add_type(&builder, CATALOG_TOOLS, buffer_slice(&tools));
    if (builder.steps_left < 0 || out->overflowed)
        return error_set(err, -E2BIG, "the tools' schemas unfold to more than %d parts or %zu MiB",
                         TOOL_TYPES_STEPS_MAX, out->max_len / MIB);
    return 0;
}
