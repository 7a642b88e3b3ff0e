/* Many small allocations that are released together. Zeroed, an arena is empty. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/slice.h"

struct arena {
    struct arena_chunk *chunk;
    size_t used; /* of the newest chunk */
};

void arena_done(struct arena *arena);
#define AUTO_ARENA AUTO(arena_done)
/* Releases everything, but keeps one small chunk so that reuse does not allocate. */
void arena_reset(struct arena *arena);

NEVER_NULL void *arena_zeroed(struct arena *arena, size_t count, size_t size);
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, count, sizeof(type)))
#define ARENA_NEW(arena, type) ARENA_ARRAY(arena, type, 1)

/* The copy is followed by a NUL. */
struct slice arena_copy(struct arena *arena, struct slice bytes);

const char *arena_string(struct arena *arena, struct slice text);
/* Moves a heap string into the arena. */
const char *arena_take(struct arena *arena, char *text);

/* As ARRAY_APPEND, for an array that lives in an arena. */
#define ARENA_APPEND(arena, array, count)                               \
    ((__typeof__(array))arena_append(arena, (void *)&(array), &(count), \
                                     sizeof(__typeof__(*(array)))))
NEVER_NULL void *arena_append(struct arena *arena, void *array_address, size_t *count, size_t size);
