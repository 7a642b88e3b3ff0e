#include "policy/arena.h"

enum {
    CHUNK_BYTES = 32768,
    ALIGNMENT = 8
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    uint8_t bytes[];
};

static void drop_newest_chunk(struct arena *arena)
{
    struct arena_chunk *chunk = arena->chunk;
    arena->chunk = chunk->older;
    free(chunk);
}

void arena_done(struct arena *arena)
{
    while (arena->chunk)
        drop_newest_chunk(arena);
}

void arena_reset(struct arena *arena)
{
    while (arena->chunk && (arena->chunk->older || arena->chunk->size > CHUNK_BYTES))
        drop_newest_chunk(arena);
    arena->used = 0;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
    size_t len = (count * size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!arena->chunk || len > arena->chunk->size - arena->used) {
        size_t chunk_size = len > CHUNK_BYTES ? len : CHUNK_BYTES;
        struct arena_chunk *chunk = memory_resize(NULL, 1, sizeof(*chunk) + chunk_size);
        chunk->older = arena->chunk;
        chunk->size = chunk_size;
        *arena = (struct arena){ .chunk = chunk };
    }
    uint8_t *bytes = arena->chunk->bytes + arena->used;
    arena->used += len;
    return memset(bytes, 0, len);
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    uint8_t *copy = arena_zeroed(arena, bytes.len + 1, 1);
    if (bytes.len > 0)
        memcpy(copy, bytes.ptr, bytes.len);
    return slice_of(copy, bytes.len);
}

const char *arena_string(struct arena *arena, struct slice text)
{
    return (const char *)arena_copy(arena, text).ptr;
}

const char *arena_take(struct arena *arena, char *text)
{
    AUTO_FREE char *owned = text;
    return arena_string(arena, slice_of_string(owned));
}

void *arena_append(struct arena *arena, void *array_address, size_t *count, size_t size)
{
    char **array = array_address;
    if ((*count & (*count - 1)) == 0) {
        char *grown = arena_zeroed(arena, *count ? *count * 2 : 1, size);
        if (*count > 0)
            memcpy(grown, *array, *count * size);
        *array = grown;
    }
    return *array + (*count)++ * size;
}
