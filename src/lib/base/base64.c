#include "lib/base/base64.h"

static int base64_digit(uint8_t digit)
{
    if (isalpha(digit))
        return isupper(digit) ? digit - 'A' : digit - 'a' + 26;
    if (isdigit(digit))
        return digit - '0' + 52;
    return digit == '+' || digit == '-' ? 62 : digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_decode(struct slice text, struct buffer *out)
{
    size_t len = text.len;
    while (len > 0 && text.ptr[len - 1] == '=')
        len--;
    uint32_t bits = 0;
    for (size_t i = 0; i < len; i++) {
        int digit = base64_digit(text.ptr[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        if (i % 4 > 0)
            buffer_append_byte(out, (uint8_t)(bits >> (6 - 2 * (i % 4))));
    }
    return len % 4 != 1;
}
