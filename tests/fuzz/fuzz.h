/* What every fuzz target shares. A target is a function of bytes: libFuzzer calls it under
 * `./dev fuzz`, and replay.c calls it on the saved inputs under `meson test`. */
#pragma once

#include <stdio.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

/* Each target defines this. `input` lies in a heap block of exactly its size. */
void fuzz(struct slice input);

#define REQUIRE(property)                                                                 \
    do {                                                                                  \
        if (!(property)) {                                                                \
            fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #property); \
            abort();                                                                      \
        }                                                                                 \
    } while (0)

/* Far above what any input of a fuzzer's size can grow to. */
#define AUTO_OUTPUT(name) AUTO_BUFFER struct buffer name = buffer_with_limit(64 * MIB)

static inline bool same_content(const struct buffer *a, const struct buffer *b)
{
    return slice_equal(buffer_slice(a), buffer_slice(b));
}

/* The next line, or all that is left. */
static inline struct slice take_line(struct slice *input)
{
    struct slice line;
    if (!slice_take_until(input, '\n', &line))
        slice_take(input, input->len, &line);
    return line;
}

/* A heap string, cut at the first NUL. */
static inline char *string_of(struct slice text)
{
    return string_copy_n((const char *)text.ptr, text.len);
}
