#include "lib/url/percent.h"

#include <ctype.h>

#include "lib/base/text.h"

bool percent_is_unreserved(uint8_t byte)
{
    return isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

bool percent_take_byte(struct slice *in, uint8_t *ret)
{
    struct slice rest = *in, escape;
    if (!slice_take(&rest, 3, &escape) || escape.ptr[0] != '%' || !isxdigit(escape.ptr[1]) ||
        !isxdigit(escape.ptr[2])) {
        *ret = *slice_take_up_to(in, 1).ptr;
        return false;
    }
    *ret = (uint8_t)(hex_digit_value(escape.ptr[1]) << 4 | hex_digit_value(escape.ptr[2]));
    *in = rest;
    return true;
}

void percent_append_escape(struct buffer *out, uint8_t byte)
{
    static const char digits[] = "0123456789ABCDEF";
    const char escape[] = { '%', digits[byte >> 4], digits[byte & 0xf] };
    buffer_append(out, escape, sizeof(escape));
}

void percent_encode(struct buffer *out, struct slice text, const char *kept)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (percent_is_unreserved(byte) || (byte != 0 && strchr(kept, byte)))
            buffer_append_byte(out, byte);
        else
            percent_append_escape(out, byte);
    }
}

void percent_decode(struct buffer *out, struct slice text, bool plus_is_space)
{
    while (text.len > 0) {
        uint8_t byte;
        bool is_escaped = percent_take_byte(&text, &byte);
        buffer_append_byte(out, plus_is_space && !is_escaped && byte == '+' ? ' ' : byte);
    }
}

bool query_take_parameter(struct slice *query, struct slice *ret_whole, struct slice *ret_name,
                          struct slice *ret_value)
{
    if (query->len == 0)
        return false;
    *ret_value = *ret_whole = slice_take_field(query, '&');
    *ret_name = slice_take_field(ret_value, '=');
    return true;
}

/* A stray % is refused because decoding could complete it: %%32e would turn into %2e. */
bool percent_normalise(struct slice path, struct buffer *out)
{
    while (path.len > 0) {
        uint8_t byte;
        bool is_escaped = percent_take_byte(&path, &byte);
        if (!is_escaped && byte == '%')
            return false;
        if ((is_escaped || !isgraph(byte)) && !percent_is_unreserved(byte))
            percent_append_escape(out, byte);
        else
            buffer_append_byte(out, byte);
    }
    return !out->overflowed;
}
