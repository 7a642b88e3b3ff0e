/* Anti-forgery judges the very values that are written, so a field that is given twice, or in an
 * odd order, cannot mean one thing here and another to a reader. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/base64.h"
#include "lib/base/varint.h"
#include "lib/otlp/codec.h"
#include "lib/otlp/emit.h"
#include "lib/otlp/schema.h"

struct json_output {
    const struct otlp_origin *origin;
    struct buffer *out;
    unsigned depth;
};

/* One field as it stands on the wire. */
struct item {
    uint64_t number;
    enum protobuf_encoding wire_type;
    uint64_t bits;
    struct slice bytes;
};

/* Where a field's occurrences start: the first of a repeated one, and the last of any other. */
struct occurrences {
    struct slice from;
    size_t count;
};

static int convert_message(struct json_output *conversion, const struct message_type *type,
                           struct slice in);

static bool take_little_endian(struct slice *in, size_t len, uint64_t *ret)
{
    struct slice bytes;
    if (!slice_take(in, len, &bytes))
        return false;
    for (*ret = 0; len > 0; len--)
        *ret = *ret << 8 | bytes.ptr[len - 1];
    return true;
}

static bool take_value(struct slice *in, struct item *item)
{
    switch (item->wire_type) {
    case WIRE_VARINT:
        return varint_take(in, &item->bits);
    case WIRE_64_BITS:
        return take_little_endian(in, 8, &item->bits);
    case WIRE_32_BITS:
        return take_little_endian(in, 4, &item->bits);
    case WIRE_BYTES:
        return varint_take(in, &item->bits) && slice_take(in, item->bits, &item->bytes);
    }
    return false;
}

static bool take_item(struct slice *in, struct item *ret)
{
    uint64_t tag;
    if (!varint_take(in, &tag))
        return false;
    *ret = (struct item){ .number = tag >> 3, .wire_type = (enum protobuf_encoding)(tag & 7) };
    return ret->number > 0 && take_value(in, ret);
}

static void emit_double(struct buffer *out, uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof(number));
    if (!isfinite(number)) {
        buffer_printf(out, "\"%s\"", isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[32];
    snprintf(text, sizeof(text), "%.15g", number);
    if (strtod(text, NULL) != number)
        snprintf(text, sizeof(text), "%.17g", number);
    buffer_append_string(out, text);
}

static bool starts_with(struct slice text, const char *prefix)
{
    return slice_skip_prefix(&text, prefix);
}

static int emit_quoted(struct buffer *out, const struct otlp_field *field, const struct item *item)
{
    emit_literal(out, "\"");
    if (field->type == TYPE_STRING) {
        if (field->traits & FIELD_SCOPE_NAME && starts_with(item->bytes, BOX_SCOPE_PREFIX))
            emit_literal(out, "agent-claimed:");
        emit_string_content(out, item->bytes);
    } else if (field->type == TYPE_BYTES) {
        AUTO_FREE char *text = base64_encode(item->bytes);
        buffer_append_string(out, text);
    } else if (field->type == TYPE_TRACE_ID || field->type == TYPE_SPAN_ID) {
        if (item->bytes.len != 0 && item->bytes.len != schema_id_bytes(field->type))
            return -EBADMSG;
        emit_hex(out, item->bytes);
    } else if (field->type == TYPE_INT64 || field->type == TYPE_SFIXED64) {
        emit_signed(out, (int64_t)item->bits);
    } else {
        emit_unsigned(out, item->bits);
    }
    emit_literal(out, "\"");
    return 0;
}

static int convert_value(struct json_output *conversion, const struct otlp_field *field,
                         const struct item *item)
{
    struct buffer *out = conversion->out;
    uint32_t low = (uint32_t)item->bits;
    switch (field->type) {
    case TYPE_MESSAGE:
        return convert_message(conversion, field->message, item->bytes);
    case TYPE_BOOL:
        buffer_append_string(out, item->bits ? "true" : "false");
        return 0;
    case TYPE_ENUM:
        emit_signed(out, (int32_t)low);
        return 0;
    case TYPE_SINT32:
        emit_signed(out, (int32_t)(low >> 1 ^ -(low & 1)));
        return 0;
    case TYPE_UINT32:
    case TYPE_FIXED32:
        emit_unsigned(out, low);
        return 0;
    case TYPE_DOUBLE:
        emit_double(out, item->bits);
        return 0;
    default:
        return emit_quoted(out, field, item);
    }
}

static bool claims_a_box_key(struct slice key_value)
{
    struct item item;
    while (take_item(&key_value, &item))
        if (item.number == KEY_VALUE_KEY && starts_with(item.bytes, BOX_KEY_PREFIX))
            return true;
    return false;
}

static void add_stamp(struct buffer *out, const char *key, const char *value)
{
    emit_separator(out);
    buffer_printf(out, "{\"key\":\"%s\",\"value\":{\"stringValue\":", key);
    emit_string(out, slice_of_string(value));
    emit_literal(out, "}}");
}

/* One occurrence of a repeated field: an element, or a packed run of numbers. */
static int convert_elements(struct json_output *conversion, const struct otlp_field *field,
                            const struct item *item)
{
    if (field->traits & FIELD_ATTRIBUTES && claims_a_box_key(item->bytes))
        return 0;
    struct item element = { .wire_type = schema_wire_type(field->type) };
    if (item->wire_type == element.wire_type) {
        emit_separator(conversion->out);
        return convert_value(conversion, field, item);
    }
    for (struct slice packed = item->bytes; packed.len > 0;) {
        emit_separator(conversion->out);
        if (!take_value(&packed, &element) || convert_value(conversion, field, &element) < 0)
            return -EBADMSG;
    }
    return 0;
}

static int convert_list(struct json_output *conversion, const struct otlp_field *field,
                        size_t number, struct occurrences found)
{
    if (field->traits & FIELD_RESOURCES && found.count > OTLP_RESOURCES_MAX)
        return -E2BIG;
    emit_literal(conversion->out, "[");
    struct item item;
    while (found.count > 0 && take_item(&found.from, &item)) {
        if (item.number != number)
            continue;
        found.count--;
        int r = convert_elements(conversion, field, &item);
        if (r < 0)
            return r;
    }
    if (field->traits & FIELD_STAMPED) {
        add_stamp(conversion->out, KEY_SOURCE, "agent");
        add_stamp(conversion->out, KEY_BOX_NAME, conversion->origin->box_name);
        add_stamp(conversion->out, KEY_RUN_ID, conversion->origin->run_id);
    }
    emit_literal(conversion->out, "]");
    return 0;
}

static int convert_field(struct json_output *conversion, const struct otlp_field *field,
                         size_t number, struct occurrences found)
{
    emit_separator(conversion->out);
    emit_literal(conversion->out, "\"");
    buffer_append_string(conversion->out, field->name);
    emit_literal(conversion->out, "\":");
    if (field->traits & FIELD_REPEATED)
        return convert_list(conversion, field, number, found);
    struct item item = { 0 };
    if (found.count > 0)
        take_item(&found.from, &item);
    return convert_value(conversion, field, &item);
}

static bool fits(const struct otlp_field *field, enum protobuf_encoding wire_type)
{
    return wire_type == schema_wire_type(field->type) ||
           (wire_type == WIRE_BYTES && field->traits & FIELD_REPEATED);
}

static bool locate_fields(const struct message_type *type, struct slice in,
                          struct occurrences *found)
{
    size_t chosen = 0;
    while (in.len > 0) {
        struct slice start = in;
        struct item item;
        if (!take_item(&in, &item))
            return false;
        if (item.number >= type->field_count || type->fields[item.number].type == TYPE_NONE)
            continue;
        const struct otlp_field *field = &type->fields[item.number];
        if (!fits(field, item.wire_type))
            return false;
        if (field->traits & FIELD_ONE_OF) {
            found[chosen].count = 0;
            chosen = item.number;
        }
        if (found[item.number].count++ == 0 || !(field->traits & FIELD_REPEATED))
            found[item.number].from = start;
    }
    return true;
}

static int convert_message(struct json_output *conversion, const struct message_type *type,
                           struct slice in)
{
    struct occurrences found[FIELD_NUMBER_LIMIT] = { 0 };
    if (++conversion->depth > OTLP_DEPTH_MAX || !locate_fields(type, in, found))
        return -EBADMSG;
    emit_literal(conversion->out, "{");
    for (size_t number = 1; number < type->field_count; number++) {
        const struct otlp_field *field = &type->fields[number];
        if (found[number].count == 0 && !(field->traits & FIELD_ALWAYS))
            continue;
        int r = convert_field(conversion, field, number, found[number]);
        if (r < 0)
            return r;
    }
    conversion->depth--;
    return emit_literal(conversion->out, "}") ? 0 : -E2BIG;
}

int otlp_protobuf_to_stamped_json(enum otlp_signal signal, struct slice protobuf,
                                  const struct otlp_origin *origin, struct buffer *out)
{
    struct json_output conversion = { .origin = origin, .out = out };
    return convert_message(&conversion, schema_request(signal), protobuf);
}

/* Every signal has `partial_success` as its response's field 1, and the count as that one's. */
int64_t otlp_count_rejected(struct slice protobuf)
{
    int64_t count = 0;
    for (struct item outer, inner; take_item(&protobuf, &outer);)
        while (outer.number == 1 && take_item(&outer.bytes, &inner))
            if (inner.number == 1 && inner.wire_type == WIRE_VARINT)
                count = (int64_t)inner.bits;
    return count > 0 ? count : 0;
}
