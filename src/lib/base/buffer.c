#include "lib/base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/memory.h"

enum {
    FIRST_CAPACITY = 128
};

void buffer_done(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = buffer_with_limit(buffer->max_len);
}

void buffer_wipe(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->len);
    buffer_done(buffer);
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t len)
{
    if (buffer->overflowed || len > buffer->max_len - buffer->len) {
        buffer->overflowed = true;
        return NULL;
    }
    if (len >= buffer->capacity - buffer->len) {
        size_t needed = buffer->len + len + 1;
        size_t doubled = buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY;
        buffer->capacity = doubled > needed ? doubled : needed;
        buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
        buffer->data[buffer->len] = '\0';
    }
    return buffer->data + buffer->len;
}

void buffer_commit(struct buffer *buffer, size_t len)
{
    assert(len < buffer->capacity - buffer->len);
    buffer->len += len;
    buffer->data[buffer->len] = '\0';
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t len)
{
    uint8_t *room = buffer_reserve(buffer, len);
    if (!room)
        return false;
    if (len > 0)
        memcpy(room, bytes, len);
    buffer_commit(buffer, len);
    return true;
}

bool buffer_append_string(struct buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    return buffer_append(buffer, &byte, 1);
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int len = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    uint8_t *room = buffer_reserve(buffer, len < 0 ? SIZE_MAX : (size_t)len);
    if (!room)
        return false;
    va_start(arguments, format);
    vsnprintf((char *)room, (size_t)len + 1, format, arguments);
    va_end(arguments);
    buffer_commit(buffer, (size_t)len);
    return true;
}

void buffer_truncate(struct buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    buffer->len = len;
    buffer->overflowed = false;
    if (buffer->data)
        buffer->data[len] = '\0';
}

void buffer_drop_front(struct buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    if (len == 0)
        return;
    buffer->len -= len;
    memmove(buffer->data, buffer->data + len, buffer->len + 1);
}

char *buffer_take_string(struct buffer *buffer)
{
    char *text = buffer->data ? (char *)take_ptr(&buffer->data) : string_copy("");
    buffer_done(buffer);
    return text;
}
