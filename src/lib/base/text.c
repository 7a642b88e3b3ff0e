#include "lib/base/text.h"

#include <assert.h>

/* RFC 3629, section 4: no overlong forms, no surrogates, nothing past U+10FFFF. */
static size_t decode(struct slice in, uint32_t *ret)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    uint8_t lead = in.ptr[0];
    size_t len = lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf8 ? 4 : 0;
    if (len == 0 || len > in.len)
        return 0;
    uint32_t character = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((in.ptr[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (in.ptr[i] & 0x3fU);
    }
    if (character < smallest[len] || character > 0x10ffff || (character & ~0x7ffU) == 0xd800)
        return 0;
    *ret = character;
    return len;
}

bool text_take_character(struct slice *in, uint32_t *ret)
{
    assert(in->len > 0);
    *ret = in->ptr[0];
    size_t len = *ret < 0x80 ? 1 : decode(*in, ret);
    slice_take_up_to(in, len ?: 1);
    return len > 0;
}

bool text_is_utf8(struct slice text)
{
    uint32_t character;
    while (text.len > 0)
        if (!text_take_character(&text, &character))
            return false;
    return true;
}

void text_append_character(struct buffer *out, uint32_t character)
{
    static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
    int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_append_byte(out, (uint8_t)(leads[trailing] | character >> (6 * trailing)));
    while (trailing-- > 0)
        buffer_append_byte(out, (uint8_t)(0x80 | (character >> (6 * trailing) & 0x3f)));
}

static uint32_t take_folded(struct slice *in)
{
    uint32_t character;
    text_take_character(in, &character);
    if (character == 0x17f || character == 0x212a)
        return character == 0x17f ? 's' : 'k';
    return character >= 'A' && character <= 'Z' ? character | 0x20 : character;
}

bool text_equal_folded(struct slice a, struct slice b)
{
    while (a.len > 0 && b.len > 0)
        if (take_folded(&a) != take_folded(&b))
            return false;
    return a.len == b.len;
}

bool text_is_unsafe(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) || character == 0x61c ||
           character == 0x200e || character == 0x200f ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_append_escaped(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        uint32_t character;
        if (!text_take_character(&text, &character))
            buffer_printf(out, "\\x%02x", character);
        else if (!text_is_unsafe(character))
            text_append_character(out, character);
        else if (character == '\t' || character == '\r' || character == '\n')
            buffer_append_string(out, character == '\t'   ? "\\t"
                                      : character == '\r' ? "\\r"
                                                          : "\\n");
        else
            buffer_printf(out, "\\u{%x}", character);
    }
}

char *text_escaped(struct slice text)
{
    /* Escaping makes at most six bytes of one. */
    struct buffer escaped = buffer_with_limit(6 * text.len);
    text_append_escaped(&escaped, text);
    return buffer_take_string(&escaped);
}

void text_append_excerpt(struct buffer *out, const char *text, size_t len)
{
    struct slice whole = slice_of_string(text), rest = whole;
    for (uint32_t character; rest.len > 0 && whole.len - rest.len < len;)
        text_take_character(&rest, &character);
    text_append_escaped(out, slice_of(text, whole.len - rest.len));
    buffer_append_string(out, rest.len > 0 ? "..." : "");
}

void text_append_toml_string(struct buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (struct slice rest = slice_of_string(text); rest.len > 0;) {
        uint32_t character;
        if (!text_take_character(&rest, &character))
            character = 0xfffd;
        if (character == '"' || character == '\\')
            buffer_append_byte(out, '\\');
        if (text_is_unsafe(character))
            buffer_printf(out, "\\u%04x", character);
        else
            text_append_character(out, character);
    }
    buffer_append_byte(out, '"');
}

void text_append_shell_word(struct buffer *out, const char *text)
{
    bool is_plain = *text != '\0';
    for (const char *c = text; *c; c++)
        is_plain &= isalnum((unsigned char)*c) || strchr("/._-+:,@", *c);
    if (is_plain) {
        buffer_append_string(out, text);
        return;
    }
    buffer_append_byte(out, '\'');
    for (const char *c = text; *c; c++) {
        if (*c == '\'')
            buffer_append_string(out, "'\\'");
        buffer_append_byte(out, (uint8_t)*c);
    }
    buffer_append_byte(out, '\'');
}

bool text_flip_case(char *text)
{
    bool has_letter = false;
    for (char *c = text; *c; c++) {
        if (isascii(*c) && isalpha(*c)) {
            *c ^= 'a' ^ 'A';
            has_letter = true;
        }
    }
    return has_letter;
}
