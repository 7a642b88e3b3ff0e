#include "lib/otlp/emit.h"

#include "lib/base/text.h"

static size_t count_plain(struct slice text)
{
    size_t n = 0;
    while (n < text.len && text.ptr[n] >= ' ' && text.ptr[n] < 0x7f && text.ptr[n] != '"' &&
           text.ptr[n] != '\\')
        n++;
    return n;
}

static void emit_special_character(struct buffer *out, struct slice *text)
{
    uint32_t character;
    if (!text_take_character(text, &character)) {
        emit_literal(out, "\\\\x");
        emit_hex(out, slice_of(&(uint8_t){ (uint8_t)character }, 1));
    } else if (character == '"' || character == '\\' || character == '\n') {
        buffer_append_byte(out, '\\');
        buffer_append_byte(out, character == '\n' ? 'n' : (uint8_t)character);
    } else if (text_is_unsafe(character)) {
        uint8_t big_endian[] = { (uint8_t)(character >> 8), (uint8_t)character };
        emit_literal(out, "\\u");
        emit_hex(out, slice_of(big_endian, sizeof(big_endian)));
    } else {
        text_append_character(out, character);
    }
}

void emit_string_content(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        struct slice plain = slice_take_up_to(&text, count_plain(text));
        emit_bytes(out, plain.ptr, plain.len);
        if (text.len > 0)
            emit_special_character(out, &text);
    }
}

void emit_string(struct buffer *out, struct slice text)
{
    emit_literal(out, "\"");
    emit_string_content(out, text);
    emit_literal(out, "\"");
}

void emit_member(struct buffer *out, const char *key, const char *text)
{
    buffer_printf(out, ",\"%s\":", key);
    emit_string(out, slice_of_string(text));
}

void emit_unsigned(struct buffer *out, uint64_t number)
{
    char digits[20];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buffer_append(out, &digits[first], sizeof(digits) - first);
}

void emit_signed(struct buffer *out, int64_t number)
{
    if (number < 0)
        emit_literal(out, "-");
    emit_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void emit_hex(struct buffer *out, struct slice bytes)
{
    static const uint8_t digits[] = "0123456789abcdef";
    uint8_t *room = buffer_reserve(out, bytes.len * 2);
    if (!room)
        return;
    for (size_t i = 0; i < bytes.len; i++) {
        room[2 * i] = digits[bytes.ptr[i] >> 4];
        room[2 * i + 1] = digits[bytes.ptr[i] & 0xf];
    }
    buffer_commit(out, bytes.len * 2);
}
