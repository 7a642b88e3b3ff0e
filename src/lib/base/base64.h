#pragma once

#include "lib/base/buffer.h"

/* Appends what `text` encodes, in either alphabet of RFC 4648 and with or without padding. */
bool base64_decode(struct slice text, struct buffer *out) MUST_CHECK;

/* In the standard alphabet, with padding. The caller frees the result. */
char *base64_encode(struct slice bytes) MUST_CHECK;
