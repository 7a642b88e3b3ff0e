#include "supervisor/records/seen_paths.h"

#include "lib/base/memory.h"
#include "lib/base/random.h"
#include "lib/sys/thread.h"
#include "policy/map.h"

enum {
    FIRST_SLOT_COUNT = 1024
};

void seen_paths_init(struct seen_paths *seen)
{
    *seen = (struct seen_paths){ .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
    /* A workload that knew the key could hide one path behind another. */
    random_bytes(&seen->key, sizeof(seen->key));
}

void seen_paths_done(struct seen_paths *seen)
{
    free(take_ptr(&seen->hashes));
}

static bool insert(struct seen_paths *seen, uint64_t hash)
{
    size_t mask = seen->slot_count - 1, slot = hash & mask;
    for (; seen->hashes[slot]; slot = (slot + 1) & mask)
        if (seen->hashes[slot] == hash)
            return false;
    seen->hashes[slot] = hash;
    seen->count++;
    return true;
}

static void make_room(struct seen_paths *seen)
{
    AUTO_FREE uint64_t *old = seen->hashes;
    size_t kept_count = seen->count < SEEN_PATHS_MAX ? seen->slot_count : 0;
    seen->slot_count = kept_count ? 2 * kept_count : FIRST_SLOT_COUNT;
    seen->hashes = memory_zeroed(seen->slot_count, sizeof(*seen->hashes));
    seen->count = 0;
    for (size_t i = 0; i < kept_count; i++)
        if (old[i])
            insert(seen, old[i]);
}

bool seen_paths_add(struct seen_paths *seen, const char *path)
{
    uint64_t hash = hash_bytes(seen->key, slice_of_string(path)) ?: 1;
    AUTO_LOCK(&seen->lock);
    if (seen->count == seen->slot_count / 2)
        make_room(seen);
    return insert(seen, hash);
}
