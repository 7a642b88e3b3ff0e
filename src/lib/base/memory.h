/* Allocation and ownership. Every size is bounded by a limit before it gets here, so running out
 * of memory ends the process, and with it the box. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "lib/base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *memory_zeroed(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *old, size_t count, size_t size);
NEVER_NULL char *string_copy(const char *text);
NEVER_NULL char *string_copy_n(const char *text, size_t max_len);
NEVER_NULL char *string_format(const char *format, ...) PRINTF_LIKE(1);

/* Frees what `owner` holds, and gives it the heap string `text`, or NULL. */
static inline void string_replace(char **owner, char *text)
{
    free(*owner);
    *owner = text;
}

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

/* Adds a zeroed element to a heap array and returns its address. The capacity follows from the
 * count, so the array must only ever have grown through this macro. */
#define ARRAY_APPEND(array, count) \
    ((__typeof__(array))memory_append((void *)&(array), &(count), sizeof(__typeof__(*(array)))))
NEVER_NULL void *memory_append(void *array_address, size_t *count, size_t size);

static inline void memory_release(void *pointer_address)
{
    free(*(void **)pointer_address);
}
#define AUTO_FREE AUTO(memory_release)

/* For tdestroy() of a tree that does not own its items. */
static inline void memory_leave(void *item)
{
    (void)item;
}

#define take_ptr(address)                           \
    __extension__({                                 \
        __typeof__(*(address)) taken_ = *(address); \
        *(address) = NULL;                          \
        taken_;                                     \
    })
