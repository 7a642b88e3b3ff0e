#include "policy/value.h"

#include "lib/base/text.h"

enum {
    LINEAR_SEARCH_MAX = 12
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int name_compare(struct slice a, struct slice b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order ? order : ORDER(a.len, b.len);
}

int value_compare(struct value a, struct value b)
{
    if (a.kind != b.kind)
        return ORDER(a.kind, b.kind);
    if (value_holds_number(a))
        return ORDER(a.number, b.number);
    if (a.len != b.len)
        return ORDER(a.len, b.len);
    if (value_holds_bytes(a))
        return name_compare(value_bytes(a), value_bytes(b));

    int order = 0;
    for (size_t i = 0; i < a.len && order == 0; i++) {
        if (a.kind == VALUE_SET)
            order = value_compare(a.items[i], b.items[i]);
        else if ((order = name_compare(a.fields[i].name, b.fields[i].name)) == 0)
            order = value_compare(a.fields[i].value, b.fields[i].value);
    }
    return order;
}

static int compare_items(const void *a, const void *b)
{
    return value_compare(*(const struct value *)a, *(const struct value *)b);
}

int compare_leading_names(const void *a, const void *b)
{
    return name_compare(*(const struct slice *)a, *(const struct slice *)b);
}

struct value value_of_set(struct value *items, size_t count)
{
    if (count > 1)
        qsort(items, count, sizeof(*items), compare_items);
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !value_equal(items[kept - 1], items[i]))
            items[kept++] = items[i];
    return (struct value){ .kind = VALUE_SET, .len = kept, .items = items };
}

struct value value_of_record(struct field *fields, size_t count)
{
    if (count > 1)
        qsort(fields, count, sizeof(*fields), compare_leading_names);
    return (struct value){ .kind = VALUE_RECORD, .len = (uint32_t)count, .fields = fields };
}

struct value value_of_entity(struct arena *arena, struct slice type, struct slice id)
{
    size_t len = type.len + 1 + id.len;
    uint8_t *bytes = arena_zeroed(arena, len + 1, 1);
    memcpy(bytes, type.ptr, type.len);
    memcpy(bytes + type.len + 1, id.ptr, id.len);
    return value_of_bytes(VALUE_ENTITY, slice_of(bytes, len));
}

struct slice entity_type(struct value entity)
{
    return slice_of(entity.bytes, strnlen((const char *)entity.bytes, entity.len));
}

struct slice entity_id(struct value entity)
{
    struct slice id = value_bytes(entity), type;
    slice_take_until(&id, '\0', &type);
    return id;
}

bool type_is_action(struct slice type)
{
    static const char suffix[] = "::Action";
    struct slice head;
    return slice_is(type, "Action") ||
           (type.len > strlen(suffix) && slice_take(&type, type.len - strlen(suffix), &head) &&
            slice_is(type, suffix));
}

bool set_contains(struct value set, struct value item)
{
    return set.len > 0 && bsearch(&item, set.items, set.len, sizeof(item), compare_items);
}

struct value record_get(struct value record, struct slice name)
{
    if (record.kind != VALUE_RECORD)
        return NO_VALUE;
    if (record.len > LINEAR_SEARCH_MAX) {
        const struct field *found =
            bsearch(&name, record.fields, record.len, sizeof(*found), compare_leading_names);
        return found ? found->value : NO_VALUE;
    }
    for (size_t i = 0; i < record.len; i++)
        if (slice_equal(record.fields[i].name, name))
            return record.fields[i].value;
    return NO_VALUE;
}

struct value record_get_path(struct value record, struct slice path)
{
    for (struct slice name; record.kind == VALUE_RECORD && slice_take_until(&path, '.', &name);)
        record = record_get(record, name);
    return record.kind == VALUE_UNTYPED ? record : record_get(record, path);
}

bool value_is_typed(struct value value)
{
    /* A set is never built from untyped items. */
    for (size_t i = 0; value.kind == VALUE_RECORD && i < value.len; i++)
        if (!value_is_typed(value.fields[i].value))
            return false;
    return value.kind != VALUE_UNTYPED;
}

static bool append_escaped(struct buffer *out, struct slice text, const char *specials)
{
    bool is_utf8 = true;
    while (text.len > 0) {
        struct slice start = text;
        uint32_t character;
        is_utf8 &= text_take_character(&text, &character);
        if (character > 0 && character < 0x80 && strchr(specials, (int)character))
            buffer_append_byte(out, '\\');
        text_append_escaped(out, slice_of(start.ptr, start.len - text.len));
    }
    return is_utf8;
}

bool literal_append_string_part(struct buffer *out, struct slice text)
{
    return append_escaped(out, text, "\\\"");
}

bool literal_append_string(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '"');
    bool is_utf8 = literal_append_string_part(out, text);
    buffer_append_byte(out, '"');
    return is_utf8;
}

bool literal_append_pattern_part(struct buffer *out, struct slice text)
{
    return append_escaped(out, text, "\\\"*");
}

void literal_append_entity(struct buffer *out, struct value entity)
{
    struct slice type = entity_type(entity);
    buffer_printf(out, "%.*s::", SLICE_FORMAT(type));
    literal_append_string(out, entity_id(entity));
}
