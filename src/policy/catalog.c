#include "policy/catalog.h"

#include <ctype.h>
#include <jansson.h>

#include "lib/base/text.h"
#include "policy/extension.h"

/* Each choice of a union converts the value again, so nested unions multiply the work. */
enum {
    CONVERSION_STEPS_MAX = 4000000
};

#define UNTYPED ((struct value){ .kind = VALUE_UNTYPED })
#define EXACT_REAL_MAX 9007199254740991.0

struct tool {
    struct map_entry entry;
    struct action_schema schema;
};

struct conversion {
    struct arena *arena;
    long steps_left;
};

char *catalog_namespace(const char *server)
{
    AUTO_BUFFER struct buffer space = buffer_with_limit(strlen(server) + 1);
    if (isdigit((unsigned char)server[0]))
        buffer_append_byte(&space, '_');
    for (struct slice rest = slice_of_string(server); rest.len > 0;) {
        uint32_t character;
        text_take_character(&rest, &character);
        buffer_append_byte(&space,
                           character < 0x80 && isalnum((int)character) ? (uint8_t)character : '_');
    }
    return string_copy(buffer_string(&space));
}

struct catalog *catalog_new(const char *server)
{
    struct catalog *catalog = NEW(struct catalog);
    AUTO_FREE char *space = catalog_namespace(server);
    catalog->space = (const char *)arena_copy(&catalog->arena, slice_of_string(space)).ptr;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    map_done(&catalog->by_name);
    arena_done(&catalog->arena);
    free(catalog);
}

bool catalog_add_tool(struct catalog *catalog, struct slice name, const struct type *input)
{
    if (catalog_find(catalog, name))
        return false;
    struct arena *arena = &catalog->arena;
    struct attribute *attribute = ARENA_NEW(arena, struct attribute);
    *attribute = (struct attribute){ .name = SLICE_INIT("input"), .type = input };
    AUTO_FREE char *type = string_format("%s::Action", catalog->space);

    struct tool *tool = ARENA_NEW(arena, struct tool);
    tool->schema.entity = value_of_entity(arena, slice_of_string(type), name);
    tool->schema.context = type_of_record(arena, attribute, 1);
    map_insert(&catalog->by_name, &tool->entry, entity_id(tool->schema.entity));
    *ARENA_APPEND(arena, catalog->tools, catalog->tool_count) = &tool->schema;
    return true;
}

const struct action_schema *catalog_find(const struct catalog *catalog, struct slice name)
{
    const struct tool *tool = map_find(&catalog->by_name, name);
    return tool ? &tool->schema : NULL;
}

static struct value convert(struct conversion *conversion, const json_t *json,
                            const struct type *type);

static struct value convert_long(const json_t *json)
{
    if (json_is_integer(json))
        return value_of_number(VALUE_LONG, json_integer_value(json));
    double real = json_real_value(json);
    if (!json_is_real(json) || real > EXACT_REAL_MAX || real < -EXACT_REAL_MAX ||
        real != (double)(int64_t)real)
        return UNTYPED;
    return value_of_number(VALUE_LONG, (int64_t)real);
}

static struct value convert_text(struct conversion *conversion, const json_t *json,
                                 enum value_kind kind)
{
    if (!json_is_string(json))
        return UNTYPED;
    struct slice text = slice_of(json_string_value(json), json_string_length(json));
    struct value value = kind == VALUE_STRING
                             ? value_of_bytes(kind, text)
                             : extension_parse_argument(kind, text, conversion->arena);
    return value.kind ? value : UNTYPED;
}

static struct value convert_set(struct conversion *conversion, const json_t *json,
                                const struct type *type)
{
    if (!json_is_array(json))
        return UNTYPED;
    struct value *items = NULL;
    size_t count = 0;
    while (count < json_array_size(json)) {
        struct value item = convert(conversion, json_array_get(json, count), type->element);
        if (!value_is_typed(item))
            return UNTYPED;
        *ARENA_APPEND(conversion->arena, items, count) = item;
    }
    return value_of_set(items, count);
}

/* An object with a mistyped member still fills its choice, so that a rule on that member faults
 * where it would otherwise be skipped. */
static bool fills_choice(struct value value)
{
    for (size_t i = 0; value.kind == VALUE_RECORD && i < value.len; i++)
        if (value_is_missing(value.fields[i].value))
            return false;
    return value.kind != VALUE_UNTYPED;
}

static struct value convert_union(struct conversion *conversion, const json_t *json,
                                  const struct type *type)
{
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < type->attribute_count && conversion->steps_left >= 0; i++) {
        struct value value = convert(conversion, json, type->attributes[i].type);
        if (fills_choice(value))
            *ARENA_APPEND(conversion->arena, fields, count) =
                (struct field){ type->attributes[i].name, value };
    }
    return count > 0 && conversion->steps_left >= 0 ? value_of_record(fields, count) : UNTYPED;
}

/* Go's JSON decoder matches keys in any case, so an undeclared "Path" may be what a server takes
 * for `path`. Returns a flag for each attribute that has such a double, or NULL if none has. */
static bool *find_doubled(struct conversion *conversion, const json_t *json,
                          const struct type *type)
{
    bool *is_doubled = NULL;
    for (void *at = json_object_iter((json_t *)json); at && conversion->steps_left >= 0;
         at = json_object_iter_next((json_t *)json, at)) {
        struct slice name = slice_of(json_object_iter_key(at), json_object_iter_key_len(at));
        if (type_attribute(type, name))
            continue;
        conversion->steps_left -= (long)type->attribute_count;
        for (size_t i = 0; i < type->attribute_count; i++) {
            if (!text_equal_folded(name, type->attributes[i].name))
                continue;
            is_doubled = is_doubled ?: ARENA_ARRAY(conversion->arena, bool, type->attribute_count);
            is_doubled[i] = true;
        }
    }
    return is_doubled;
}

/* A missing required member is marked, or a temporal pattern on it would overlook the call. */
static struct value convert_record(struct conversion *conversion, const json_t *json,
                                   const struct type *type)
{
    conversion->steps_left -= (long)(type->attribute_count + json_object_size(json));
    const bool *is_doubled = find_doubled(conversion, json, type);
    if (conversion->steps_left < 0)
        return UNTYPED;
    struct field *fields = NULL;
    size_t count = 0;
    for (void *at = json_object_iter((json_t *)json); at;
         at = json_object_iter_next((json_t *)json, at)) {
        struct slice name = slice_of(json_object_iter_key(at), json_object_iter_key_len(at));
        const json_t *member = json_object_iter_value(at);
        const struct attribute *attribute = type_attribute(type, name);
        if (attribute && is_doubled && is_doubled[attribute - type->attributes])
            attribute = NULL;
        if (attribute && attribute->is_optional && attribute->is_nullable && json_is_null(member))
            continue;
        struct value value = attribute ? convert(conversion, member, attribute->type) : UNTYPED;
        *ARENA_APPEND(conversion->arena, fields, count) = (struct field){ name, value };
    }
    for (size_t i = 0; i < type->attribute_count; i++) {
        struct slice name = type->attributes[i].name;
        bool has_double = is_doubled && is_doubled[i];
        if ((!type->attributes[i].is_optional || has_double) &&
            !json_object_getn(json, (const char *)name.ptr, name.len))
            *ARENA_APPEND(conversion->arena, fields, count) =
                (struct field){ name, has_double ? UNTYPED : MISSING_VALUE };
    }
    return value_of_record(fields, count);
}

static struct value convert(struct conversion *conversion, const json_t *json,
                            const struct type *type)
{
    if (--conversion->steps_left < 0)
        return UNTYPED;
    switch (type->kind) {
    case VALUE_BOOL:
        return json_is_boolean(json) ? value_of_bool(json_is_true(json)) : UNTYPED;
    case VALUE_LONG:
        return convert_long(json);
    case VALUE_SET:
        return convert_set(conversion, json, type);
    case VALUE_RECORD:
        if (type->is_union)
            return convert_union(conversion, json, type);
        return json_is_object(json) ? convert_record(conversion, json, type) : UNTYPED;
    default:
        return convert_text(conversion, json, type->kind);
    }
}

struct value catalog_type_arguments(const struct action_schema *tool, const json_t *arguments,
                                    struct arena *arena)
{
    struct conversion conversion = { arena, CONVERSION_STEPS_MAX };
    return convert_record(&conversion, json_is_object(arguments) ? arguments : NULL,
                          tool->context->attributes[0].type);
}
