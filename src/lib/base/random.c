#include "lib/base/random.h"

#include <stdlib.h>

void random_bytes(void *bytes, size_t len)
{
    arc4random_buf(bytes, len);
}

void random_hex(char *text, size_t size)
{
    random_bytes(text, size);
    for (size_t i = 0; i + 1 < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
}
