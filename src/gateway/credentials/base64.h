#pragma once

#include "lib/base/buffer.h"

/* The caller frees the result. */
char *base64_encode(struct slice bytes) MUST_CHECK;
/* Appends the `user:password` in a header's value of the form "Basic <base64>". */
bool base64_decode_basic(const char *value, struct buffer *out) MUST_CHECK;
