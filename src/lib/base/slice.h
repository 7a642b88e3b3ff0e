/* A view of bytes that someone else owns. */
#pragma once

#include "lib/base/memory.h"
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const uint8_t *ptr;
    size_t len;
};

/* The arguments of a "%.*s". */
#define SLICE_FORMAT(slice) (int)(slice).len, (const char *)(slice).ptr

static inline struct slice slice_of(const void *bytes, size_t len)
{
    return (struct slice){ bytes, len };
}

static inline struct slice slice_of_string(const char *text)
{
    return slice_of(text, strlen(text));
}

/* A heap string, which ends at the first NUL if there is one. */
static inline char *slice_copy(struct slice text)
{
    return string_copy_n(text.len ? (const char *)text.ptr : "", text.len);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool slice_is(struct slice a, const char *text)
{
    return slice_equal(a, slice_of_string(text));
}

static inline bool slice_take(struct slice *in, size_t n, struct slice *ret)
{
    if (n > in->len)
        return false;
    *ret = (struct slice){ in->ptr, n };
    if (n > 0)
        *in = (struct slice){ in->ptr + n, in->len - n };
    return true;
}

/* Takes `n` bytes, or everything if there are fewer. */
static inline struct slice slice_take_up_to(struct slice *in, size_t n)
{
    struct slice taken = { 0 };
    slice_take(in, n < in->len ? n : in->len, &taken);
    return taken;
}

/* Takes what comes before the first `delimiter`, and drops the delimiter. */
static inline bool slice_take_until(struct slice *in, uint8_t delimiter, struct slice *ret)
{
    const uint8_t *found = in->len ? memchr(in->ptr, delimiter, in->len) : NULL;
    struct slice dropped;
    return found && slice_take(in, (size_t)(found - in->ptr), ret) && slice_take(in, 1, &dropped);
}

/* The same, but without a delimiter it takes everything. */
static inline struct slice slice_take_field(struct slice *in, uint8_t delimiter)
{
    struct slice field = *in;
    return slice_take_until(in, delimiter, &field) ? field : slice_take_up_to(in, in->len);
}

/* A space separates each two of `words`. */
static inline bool slice_is_one_of(struct slice word, const char *words)
{
    for (struct slice rest = slice_of_string(words); rest.len > 0;)
        if (slice_equal(slice_take_field(&rest, ' '), word))
            return true;
    return false;
}

/* Takes what comes before the first of the bytes in `stops`, or everything. */
static inline struct slice slice_take_before_any(struct slice *in, const char *stops)
{
    size_t len = 0;
    while (len < in->len && (!in->ptr[len] || !strchr(stops, in->ptr[len])))
        len++;
    return slice_take_up_to(in, len);
}

static inline bool slice_skip_prefix(struct slice *in, const char *prefix)
{
    struct slice rest = *in, head;
    if (!slice_take(&rest, strlen(prefix), &head) || !slice_is(head, prefix))
        return false;
    *in = rest;
    return true;
}

static inline bool slice_is_in_any_case(struct slice a, const char *text)
{
    return a.len == strlen(text) &&
           (a.len == 0 || strncasecmp((const char *)a.ptr, text, a.len) == 0);
}

/* Without the ASCII white space at either end. */
static inline struct slice slice_trim(struct slice text)
{
    while (text.len > 0 && isspace(text.ptr[0]))
        text = slice_of(text.ptr + 1, text.len - 1);
    while (text.len > 0 && isspace(text.ptr[text.len - 1]))
        text.len--;
    return text;
}
