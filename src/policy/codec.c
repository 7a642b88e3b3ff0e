#include "policy/codec.h"

#include "lib/base/varint.h"

enum {
    DEPTH_MAX = 1024
};

static bool holds_number(struct value value)
{
    return value_holds_number(value) || value.kind == VALUE_UNTYPED;
}

static void encode_head(struct buffer *out, enum value_kind kind, uint64_t number)
{
    uint8_t bytes[1 + VARINT_BYTES_MAX] = { (uint8_t)kind };
    buffer_append(out, bytes, 1 + varint_encode(number, &bytes[1]));
}

void value_encode(struct buffer *out, struct value value)
{
    encode_head(out, value.kind, holds_number(value) ? (uint64_t)value.number : value.len);
    if (value_holds_bytes(value) && value.len > 0)
        buffer_append(out, value.bytes, value.len);
    for (size_t i = 0; value.kind == VALUE_SET && i < value.len; i++)
        value_encode(out, value.items[i]);
    for (size_t i = 0; value.kind == VALUE_RECORD && i < value.len; i++) {
        value_encode(out, value_of_bytes(VALUE_STRING, value.fields[i].name));
        value_encode(out, value.fields[i].value);
    }
}

static struct value decode(struct slice *in, struct arena *arena, int depth);

static struct value decode_set(struct slice *in, struct arena *arena, uint64_t count, int depth)
{
    struct value *items = NULL;
    size_t len = 0;
    while (len < count) {
        struct value item = decode(in, arena, depth + 1);
        if (!item.kind)
            return NO_VALUE;
        *ARENA_APPEND(arena, items, len) = item;
    }
    return value_of_set(items, len);
}

static struct value decode_record(struct slice *in, struct arena *arena, uint64_t count, int depth)
{
    struct field *fields = NULL;
    size_t len = 0;
    while (len < count) {
        struct value name = decode(in, arena, depth + 1);
        struct value value = name.kind == VALUE_STRING ? decode(in, arena, depth + 1) : NO_VALUE;
        if (!value.kind)
            return NO_VALUE;
        *ARENA_APPEND(arena, fields, len) = (struct field){ value_bytes(name), value };
    }
    return value_of_record(fields, len);
}

static struct value decode(struct slice *in, struct arena *arena, int depth)
{
    struct slice bytes;
    uint64_t number;
    if (depth > DEPTH_MAX || !slice_take(in, 1, &bytes) || !varint_take(in, &number))
        return NO_VALUE;
    struct value value = { .kind = *bytes.ptr };
    if (holds_number(value))
        return value_of_number(value.kind, (int64_t)number);
    if (value_holds_bytes(value))
        return slice_take(in, number, &bytes) ? value_of_bytes(value.kind, bytes) : NO_VALUE;
    if (value.kind == VALUE_SET)
        return decode_set(in, arena, number, depth);
    return value.kind == VALUE_RECORD ? decode_record(in, arena, number, depth) : NO_VALUE;
}

struct value value_decode(struct slice *in, struct arena *arena)
{
    return decode(in, arena, 0);
}
