/* Percent-encoding (RFC 3986, section 2). */
#pragma once

#include "lib/base/buffer.h"

bool percent_is_unreserved(uint8_t byte);
/* Takes a %XX and returns true, or else takes one plain byte. `in` must not be empty. */
bool percent_take_byte(struct slice *in, uint8_t *ret);
void percent_append_escape(struct buffer *out, uint8_t byte);

/* Escapes every byte that is neither unreserved nor in `kept`. */
void percent_encode(struct buffer *out, struct slice text, const char *kept);
/* A % that starts no escape stays. */
void percent_decode(struct buffer *out, struct slice text, bool plus_is_space);
/* Decodes what needs no escape, and spells the rest in upper case (RFC 3986, section 6.2.2). Fails
 * on a % that starts no escape. */
bool percent_normalise(struct slice path, struct buffer *out) MUST_CHECK;

/* Takes the next `name=value` of a query, both still encoded. `ret_whole` is all of it. */
bool query_take_parameter(struct slice *query, struct slice *ret_whole, struct slice *ret_name,
                          struct slice *ret_value);
