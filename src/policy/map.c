#include "policy/map.h"

#include <endian.h>
#include <pthread.h>

#include "lib/base/memory.h"
#include "lib/base/random.h"

enum {
    FIRST_SLOT_COUNT = 8
};

static uint64_t secret;

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void sip_round(uint64_t v[4])
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void sip_absorb(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    sip_round(v);
    v[0] ^= word;
}

uint64_t hash_bytes(uint64_t key, struct slice bytes)
{
    uint64_t v[4] = { key ^ 0x736f6d6570736575, 0x646f72616e646f6d, key ^ 0x6c7967656e657261,
                      0x7465646279746573 };
    uint64_t last = (uint64_t)bytes.len << 56, word;
    for (struct slice block; slice_take(&bytes, sizeof(word), &block);) {
        memcpy(&word, block.ptr, sizeof(word));
        sip_absorb(v, le64toh(word));
    }
    for (size_t i = 0; i < bytes.len; i++)
        last |= (uint64_t)bytes.ptr[i] << (8 * i);
    sip_absorb(v, last);
    v[2] ^= 0xff;
    for (int i = 0; i < 3; i++)
        sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static void choose_secret(void)
{
    random_bytes(&secret, sizeof(secret));
}

static struct map_entry **slot_of(const struct map *map, uint64_t hash)
{
    return &map->slots[hash & (map->slot_count - 1)];
}

static void link_entry(struct map *map, struct map_entry *entry)
{
    struct map_entry **slot = slot_of(map, entry->hash);
    entry->next = *slot;
    *slot = entry;
}

static void grow(struct map *map)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_secret);

    AUTO_MAP struct map old = *map;
    map->slot_count = old.slot_count ? old.slot_count * 2 : FIRST_SLOT_COUNT;
    map->slots = memory_zeroed(map->slot_count, sizeof(struct map_entry *));
    for (size_t i = 0; i < old.slot_count; i++) {
        for (struct map_entry *entry = old.slots[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(map, entry);
        }
    }
}

void map_done(struct map *map)
{
    free(map->slots);
    *map = (struct map){ 0 };
}

void *map_find(const struct map *map, struct slice key)
{
    if (map->count == 0)
        return NULL;
    uint64_t hash = hash_bytes(secret, key);
    struct map_entry *entry = *slot_of(map, hash);
    while (entry && !(entry->hash == hash && slice_equal(entry->key, key)))
        entry = entry->next;
    return entry;
}

void map_insert(struct map *map, struct map_entry *entry, struct slice key)
{
    if (map->count == map->slot_count)
        grow(map);
    entry->key = key;
    entry->hash = hash_bytes(secret, key);
    link_entry(map, entry);
    map->count++;
}

bool map_add_key(struct map *map, struct arena *arena, struct slice key)
{
    bool is_new = !map_find(map, key);
    if (is_new)
        map_insert(map, ARENA_NEW(arena, struct map_entry), arena_copy(arena, key));
    return is_new;
}

void map_remove(struct map *map, struct map_entry *entry)
{
    struct map_entry **link = slot_of(map, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    map->count--;
}
