#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/varint.h"
#include "lib/json/scan.h"
#include "lib/otlp/codec.h"
#include "lib/otlp/schema.h"

enum {
    NUMBER_TEXT_MAX = 400, /* the largest double, written out in full, has 309 digits */
    KEY_BYTES_MAX = 64,
};

struct json_input {
    struct scanner in;
    struct buffer *out;
    unsigned depth;
};

static int convert_message(struct json_input *conversion, const struct message_type *type);

static void put_bits(struct buffer *out, enum protobuf_encoding wire_type, uint64_t bits)
{
    uint8_t bytes[VARINT_BYTES_MAX];
    size_t len = wire_type == WIRE_32_BITS ? 4 : 8;
    if (wire_type == WIRE_VARINT)
        len = varint_encode(bits, bytes);
    else
        for (size_t i = 0; i < len; i++)
            bytes[i] = (uint8_t)(bits >> 8 * i);
    buffer_append(out, bytes, len);
}

static void put_tag(struct buffer *out, size_t number, enum protobuf_encoding wire_type)
{
    put_bits(out, WIRE_VARINT, number << 3 | wire_type);
}

/* Puts its length in front of what has been written since `start`. */
static void insert_length(struct buffer *out, size_t start)
{
    uint8_t prefix[VARINT_BYTES_MAX];
    size_t len = out->len - start, prefix_len = varint_encode(len, prefix);
    if (!buffer_append(out, prefix, prefix_len))
        return;
    memmove(&out->data[start + prefix_len], &out->data[start], len);
    memcpy(&out->data[start], prefix, prefix_len);
}

static bool put_id(struct buffer *out, struct slice hex, size_t id_bytes)
{
    if (hex.len != 0 && hex.len != 2 * id_bytes)
        return false;
    for (struct slice pair; slice_take(&hex, 2, &pair);) {
        if (!isxdigit(pair.ptr[0]) || !isxdigit(pair.ptr[1]))
            return false;
        buffer_append_byte(
            out, (uint8_t)(hex_digit_value(pair.ptr[0]) << 4 | hex_digit_value(pair.ptr[1])));
    }
    return true;
}

static bool put_base64(struct buffer *out, struct slice escaped)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(escaped.len);
    scan_unescape(escaped, &text);
    return base64_decode(buffer_slice(&text), out);
}

static bool parse_double(const char *text, double *ret)
{
    char *end;
    *ret = strtod(text, &end);
    return end != text && *end == '\0';
}

/* Also takes a whole number that is spelled as 1.0 or 1e3. */
static bool parse_magnitude(const char *text, uint64_t *ret)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, 10);
    if (*end == '\0')
        return errno == 0;
    double number;
    if (!parse_double(text, &number) || number >= 0x1p64)
        return false;
    *ret = (uint64_t)number;
    return (double)*ret == number;
}

static bool parse_integer(const char *text, enum field_type type, uint64_t *ret)
{
    bool is_narrow =
        type == TYPE_ENUM || type == TYPE_SINT32 || type == TYPE_UINT32 || type == TYPE_FIXED32;
    bool is_signed =
        type == TYPE_ENUM || type == TYPE_SINT32 || type == TYPE_INT64 || type == TYPE_SFIXED64;
    bool is_negative = is_signed && text[0] == '-';
    uint64_t largest = ((is_narrow ? UINT32_MAX : UINT64_MAX) >> is_signed) + is_negative;
    uint64_t magnitude;
    if (!parse_magnitude(&text[is_negative], &magnitude) || magnitude > largest)
        return false;
    *ret = is_negative ? -magnitude : magnitude;
    if (type == TYPE_SINT32)
        *ret = *ret << 1 ^ -(*ret >> 63);
    return true;
}

static bool read_bits(struct scanner *in, enum field_type type, uint64_t *ret)
{
    if (type == TYPE_BOOL) {
        *ret = scan_word(in, "true");
        return *ret || scan_word(in, "false");
    }
    struct slice digits = scan_number(in);
    char text[NUMBER_TEXT_MAX + 1];
    if (digits.len > NUMBER_TEXT_MAX)
        return false;
    *(char *)mempcpy(text, digits.ptr, digits.len) = '\0';
    if (type != TYPE_DOUBLE)
        return parse_integer(text, type, ret);
    double number;
    bool is_valid = parse_double(text, &number);
    memcpy(ret, &number, sizeof(number));
    return is_valid;
}

static int convert_number(struct json_input *conversion, enum field_type type)
{
    uint64_t bits;
    if (!read_bits(&conversion->in, type, &bits))
        return -EBADMSG;
    put_bits(conversion->out, schema_wire_type(type), bits);
    return 0;
}

static int convert_bytes(struct json_input *conversion, const struct otlp_field *field)
{
    if (field->type == TYPE_MESSAGE)
        return convert_message(conversion, field->message);
    struct slice text = scan_string(&conversion->in);
    if (field->type == TYPE_STRING) {
        scan_unescape(text, conversion->out);
        return 0;
    }
    bool is_valid = field->type == TYPE_BYTES
                        ? put_base64(conversion->out, text)
                        : put_id(conversion->out, text, schema_id_bytes(field->type));
    return is_valid ? 0 : -EBADMSG;
}

static int convert_single(struct json_input *conversion, const struct otlp_field *field,
                          size_t number)
{
    enum protobuf_encoding wire_type = schema_wire_type(field->type);
    put_tag(conversion->out, number, wire_type);
    if (wire_type != WIRE_BYTES)
        return convert_number(conversion, field->type);
    size_t start = conversion->out->len;
    int r = convert_bytes(conversion, field);
    if (r == 0)
        insert_length(conversion->out, start);
    return r;
}

static int convert_packed(struct json_input *conversion, const struct otlp_field *field,
                          size_t number)
{
    put_tag(conversion->out, number, WIRE_BYTES);
    size_t start = conversion->out->len;
    for (scan_enter_list(&conversion->in); scan_next_element(&conversion->in);)
        if (convert_number(conversion, field->type) < 0)
            return -EBADMSG;
    insert_length(conversion->out, start);
    return 0;
}

static int convert_field(struct json_input *conversion, const struct otlp_field *field,
                         size_t number)
{
    if (scan_word(&conversion->in, "null"))
        return 0;
    if (!(field->traits & FIELD_REPEATED))
        return convert_single(conversion, field, number);
    if (schema_wire_type(field->type) != WIRE_BYTES)
        return convert_packed(conversion, field, number);
    size_t count = 0;
    for (scan_enter_list(&conversion->in); scan_next_element(&conversion->in);) {
        if (field->traits & FIELD_RESOURCES && ++count > OTLP_RESOURCES_MAX)
            return -E2BIG;
        int r = convert_single(conversion, field, number);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Whether `key` is `name`, or the snake_case original that protobuf's mapping also accepts. */
static bool key_matches(struct slice key, const char *name)
{
    for (size_t i = 0; i < key.len; i++, name++) {
        bool follows_underscore = key.ptr[i] == '_' && i + 1 < key.len;
        int letter = follows_underscore ? toupper(key.ptr[++i]) : key.ptr[i];
        if (*name == '\0' || letter != *name)
            return false;
    }
    return *name == '\0';
}

/* Returns the field's number, or 0. */
static size_t find_field(const struct message_type *type, struct slice key)
{
    AUTO_BUFFER struct buffer unescaped = buffer_with_limit(KEY_BYTES_MAX);
    if (memchr(key.ptr, '\\', key.len)) {
        scan_unescape(key, &unescaped);
        key = unescaped.overflowed ? key : buffer_slice(&unescaped);
    }
    for (size_t number = 1; number < type->field_count; number++)
        if (type->fields[number].name && key_matches(key, type->fields[number].name))
            return number;
    return 0;
}

static int convert_message(struct json_input *conversion, const struct message_type *type)
{
    if (++conversion->depth > OTLP_DEPTH_MAX)
        return -EBADMSG;
    struct slice key;
    for (scan_enter_object(&conversion->in); scan_next_member(&conversion->in, &key);) {
        size_t number = find_field(type, key);
        int r = 0;
        if (number == 0)
            scan_value(&conversion->in);
        else
            r = convert_field(conversion, &type->fields[number], number);
        if (r < 0)
            return r;
    }
    conversion->depth--;
    return conversion->out->overflowed ? -E2BIG : 0;
}

int otlp_json_to_protobuf(enum otlp_signal signal, struct slice json, struct buffer *out)
{
    slice_skip_prefix(&json, "\xef\xbb\xbf");
    struct json_input conversion = { .in = { .rest = json }, .out = out };
    int r = convert_message(&conversion, schema_request(signal));
    return r == 0 && !scan_finished(&conversion.in) ? -EBADMSG : r;
}
