#include "mcp/arguments.h"

#include "lib/base/text.h"
#include "policy/extension.h"

/* Each choice of a union converts the value again, so nested unions multiply the work. */
enum {
    CONVERSION_STEPS_MAX = 4000000
};

#define UNTYPED ((struct value){ .kind = VALUE_UNTYPED })
#define EXACT_REAL_MAX 9007199254740991.0

struct typing {
    struct arena *arena;
    long steps_left;
};

static struct value convert(struct typing *typing, const json_t *json, const struct type *type);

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

static struct value convert_text(struct typing *typing, const json_t *json, enum value_kind kind)
{
    if (!json_is_string(json))
        return UNTYPED;
    struct slice text = slice_of(json_string_value(json), json_string_length(json));
    struct value value = kind == VALUE_STRING ? value_of_bytes(kind, text)
                                              : extension_parse_argument(kind, text, typing->arena);
    return value.kind ? value : UNTYPED;
}

static struct value convert_set(struct typing *typing, const json_t *json, const struct type *type)
{
    if (!json_is_array(json))
        return UNTYPED;
    struct value *items = NULL;
    size_t count = 0;
    while (count < json_array_size(json)) {
        struct value item = convert(typing, json_array_get(json, count), type->element);
        if (!value_is_typed(item))
            return UNTYPED;
        *ARENA_APPEND(typing->arena, items, count) = item;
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

static struct value convert_union(struct typing *typing, const json_t *json,
                                  const struct type *type)
{
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < type->attribute_count && typing->steps_left >= 0; i++) {
        struct value value = convert(typing, json, type->attributes[i].type);
        if (fills_choice(value))
            *ARENA_APPEND(typing->arena, fields, count) =
                (struct field){ type->attributes[i].name, value };
    }
    return count > 0 && typing->steps_left >= 0 ? value_of_record(fields, count) : UNTYPED;
}

/* Go's JSON decoder matches keys in any case, so an undeclared "Path" may be what a server takes
 * for `path`. Returns a flag for each attribute that has such a double, or NULL if none has. */
static bool *find_doubled(struct typing *typing, const json_t *json, const struct type *type)
{
    bool *is_doubled = NULL;
    for (void *at = json_object_iter((json_t *)json); at && typing->steps_left >= 0;
         at = json_object_iter_next((json_t *)json, at)) {
        struct slice name = slice_of(json_object_iter_key(at), json_object_iter_key_len(at));
        if (type_attribute(type, name))
            continue;
        typing->steps_left -= (long)type->attribute_count;
        for (size_t i = 0; i < type->attribute_count; i++) {
            if (!text_equal_folded(name, type->attributes[i].name))
                continue;
            is_doubled = is_doubled ?: ARENA_ARRAY(typing->arena, bool, type->attribute_count);
            is_doubled[i] = true;
        }
    }
    return is_doubled;
}

/* A missing required member is marked, or a temporal pattern on it would overlook the call. */
static struct value convert_record(struct typing *typing, const json_t *json,
                                   const struct type *type)
{
    typing->steps_left -= (long)(type->attribute_count + json_object_size(json));
    const bool *is_doubled = find_doubled(typing, json, type);
    if (typing->steps_left < 0)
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
        struct value value = attribute ? convert(typing, member, attribute->type) : UNTYPED;
        *ARENA_APPEND(typing->arena, fields, count) = (struct field){ name, value };
    }
    for (size_t i = 0; i < type->attribute_count; i++) {
        struct slice name = type->attributes[i].name;
        bool has_double = is_doubled && is_doubled[i];
        if ((!type->attributes[i].is_optional || has_double) &&
            !json_object_getn(json, (const char *)name.ptr, name.len))
            *ARENA_APPEND(typing->arena, fields, count) =
                (struct field){ name, has_double ? UNTYPED : MISSING_VALUE };
    }
    return value_of_record(fields, count);
}

static struct value convert(struct typing *typing, const json_t *json, const struct type *type)
{
    if (--typing->steps_left < 0)
        return UNTYPED;
    switch (type->kind) {
    case VALUE_BOOL:
        return json_is_boolean(json) ? value_of_bool(json_is_true(json)) : UNTYPED;
    case VALUE_LONG:
        return convert_long(json);
    case VALUE_SET:
        return convert_set(typing, json, type);
    case VALUE_RECORD:
        if (type->is_union)
            return convert_union(typing, json, type);
        return json_is_object(json) ? convert_record(typing, json, type) : UNTYPED;
    default:
        return convert_text(typing, json, type->kind);
    }
}

struct value arguments_type(const struct action_schema *tool, const json_t *arguments,
                            struct arena *arena)
{
    struct typing typing = { arena, CONVERSION_STEPS_MAX };
    return convert_record(&typing, json_is_object(arguments) ? arguments : NULL,
                          tool->context->attributes[0].type);
}
