/* Writes pieces of JSON straight into a buffer, for paths too hot to build a tree. */
#pragma once

#include "lib/base/buffer.h"

/* buffer_append(), with its usual case inline: a record is a hundred short pieces. */
static inline bool emit_bytes(struct buffer *out, const void *bytes, size_t len)
{
    if (out->overflowed || len >= out->capacity - out->len || len > out->max_len - out->len)
        return buffer_append(out, bytes, len);
    *(uint8_t *)mempcpy(&out->data[out->len], bytes, len) = '\0';
    out->len += len;
    return true;
}

#define emit_literal(out, literal) emit_bytes(out, "" literal, sizeof(literal) - 1)

/* A comma, unless a list or an object has only just begun. */
static inline void emit_separator(struct buffer *out)
{
    if (out->len > 0 && out->data[out->len - 1] != '[' && out->data[out->len - 1] != '{')
        emit_literal(out, ",");
}

/* A quoted string that is safe to show on a terminal. A byte that is not UTF-8 becomes the four
 * characters \xhh. */
void emit_string(struct buffer *out, struct slice text);
/* The same without the quotes. */
void emit_string_content(struct buffer *out, struct slice text);

/* Appends ,"key":"text". The key needs no escape. */
void emit_member(struct buffer *out, const char *key, const char *text);

void emit_unsigned(struct buffer *out, uint64_t number);
void emit_signed(struct buffer *out, int64_t number);
/* Lowercase digits, unquoted. */
void emit_hex(struct buffer *out, struct slice bytes);
