/* Numbers in seven bits a byte, the lowest first, as protobuf has them. */
#pragma once

#include "lib/base/slice.h"

enum {
    VARINT_BYTES_MAX = 10
};

/* Returns the length. */
static inline size_t varint_encode(uint64_t number, uint8_t bytes[static VARINT_BYTES_MAX])
{
    size_t len = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[len++] = (uint8_t)(number | 0x80);
    bytes[len++] = (uint8_t)number;
    return len;
}

static inline bool varint_take(struct slice *in, uint64_t *ret)
{
    struct slice byte;
    *ret = 0;
    for (unsigned shift = 0; shift < 64 && slice_take(in, 1, &byte); shift += 7) {
        *ret |= (uint64_t)(byte.ptr[0] & 0x7f) << shift;
        if (byte.ptr[0] < 0x80)
            return true;
    }
    return false;
}
