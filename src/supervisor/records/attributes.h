/* Writes a record's attributes as the elements of an OTLP/JSON list. */
#pragma once

#include "lib/base/buffer.h"

/* A longer value is cut, and ends in "… (truncated)". */
enum {
    ATTRIBUTE_BYTES_MAX = 4096
};

/* `key` needs no escaping. A NULL `value` adds nothing. */
void attribute_add(struct buffer *list, const char *key, const char *value);
void attribute_add_integer(struct buffer *list, const char *key, int64_t value);
void attribute_add_boolean(struct buffer *list, const char *key, bool value);

void attribute_begin_array(struct buffer *list, const char *key);
void attribute_add_element(struct buffer *list, const char *value);
void attribute_end_array(struct buffer *list);
