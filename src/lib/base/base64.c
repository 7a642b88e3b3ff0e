#include "lib/base/base64.h"

enum {
    NO_DIGIT = 0xff
};

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* A table, since the branches of a range test cannot be predicted on encoded bytes. */
static void list_values(uint8_t values[UINT8_MAX + 1])
{
    memset(values, NO_DIGIT, UINT8_MAX + 1);
    for (size_t i = 0; digits[i]; i++)
        values[(uint8_t)digits[i]] = (uint8_t)i;
    values['-'] = values['+'];
    values['_'] = values['/'];
}

bool base64_decode(struct slice text, struct buffer *out)
{
    while (text.len > 0 && text.ptr[text.len - 1] == '=')
        text.len--;
    uint8_t values[UINT8_MAX + 1];
    list_values(values);
    uint8_t *room = buffer_reserve(out, text.len * 3 / 4);
    size_t len = 0, i = 0;
    uint32_t bits = 0;
    for (; i < text.len && values[text.ptr[i]] != NO_DIGIT; i++) {
        bits = bits << 6 | values[text.ptr[i]];
        if (room && i % 4 > 0)
            room[len++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    if (room)
        buffer_commit(out, len);
    return i == text.len && i % 4 != 1;
}

char *base64_encode(struct slice bytes)
{
    char *text = memory_zeroed(bytes.len / 3 + 2, 4), *end = text;
    for (struct slice group; (group = slice_take_up_to(&bytes, 3)).len > 0;) {
        uint32_t bits = 0;
        for (size_t i = 0; i < group.len; i++)
            bits |= (uint32_t)group.ptr[i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *end++ = i <= group.len ? digits[bits >> (18 - 6 * i) & 0x3f] : '=';
    }
    return text;
}
