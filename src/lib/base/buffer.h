/* A growing byte buffer with a maximum. An append that would pass it adds nothing and sets
 * `overflowed`, after which every append is refused: build, then check once. */
#pragma once

#include "lib/base/macros.h"
#include "lib/base/slice.h"

struct buffer {
    uint8_t *data; /* followed by a NUL once anything was appended */
    size_t len;
    size_t capacity;
    size_t max_len;
    bool overflowed;
};

static inline struct buffer buffer_with_limit(size_t max_len)
{
    return (struct buffer){ .max_len = max_len };
}
void buffer_done(struct buffer *buffer);
#define AUTO_BUFFER AUTO(buffer_done)
/* The same, for one that has held a secret. */
void buffer_wipe(struct buffer *buffer);

bool buffer_append(struct buffer *buffer, const void *bytes, size_t len);
bool buffer_append_string(struct buffer *buffer, const char *text);
bool buffer_append_byte(struct buffer *buffer, uint8_t byte);
bool buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Returns room for `len` more bytes, or NULL past the maximum. Commit what was filled. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t len);
void buffer_commit(struct buffer *buffer, size_t len);

/* Shortens the content to `len` bytes and forgets an overflow. */
void buffer_truncate(struct buffer *buffer, size_t len);
void buffer_drop_front(struct buffer *buffer, size_t len);

/* Hands the content to the caller as a heap string, leaving the buffer empty. */
char *buffer_take_string(struct buffer *buffer);

static inline const char *buffer_string(const struct buffer *buffer)
{
    return buffer->data ? (const char *)buffer->data : "";
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer_string(buffer), buffer->len);
}
