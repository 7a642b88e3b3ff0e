/* A hash table from bytes to entries that the caller embeds in its own structures and owns. Zeroed,
 * it is empty. The hash is keyed at random, since the workload chooses many of the keys. */
#pragma once

#include "lib/base/slice.h"
#include "policy/arena.h"

struct map_entry {
    struct map_entry *next;
    uint64_t hash;
    struct slice key;
};

struct map {
    struct map_entry **slots;
    size_t slot_count;
    size_t count;
};

void map_done(struct map *map);
#define AUTO_MAP AUTO(map_done)

/* Returns the entry, which is the first member of the caller's structure, or NULL. */
void *map_find(const struct map *map, struct slice key);
/* `key` must be absent, and must stay valid while the entry is in the map. */
void map_insert(struct map *map, struct map_entry *entry, struct slice key);
/* For a map that serves as a set: adds a copy of `key`, and returns whether it is new. */
bool map_add_key(struct map *map, struct arena *arena, struct slice key);

void map_remove(struct map *map, struct map_entry *entry);

/* SipHash-1-3 under the key (`key`, 0). */
uint64_t hash_bytes(uint64_t key, struct slice bytes);
