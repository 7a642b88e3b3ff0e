/* The paths that have already been listed, or told. Only a keyed hash of each is kept. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* With this many paths the set starts afresh, so a path may then be listed again. */
enum {
    SEEN_PATHS_MAX = 1 << 20
};

struct seen_paths {
    uint64_t key;
    pthread_mutex_t lock;
    uint64_t *hashes; /* open addressing; 0 marks a free slot */
    size_t slot_count, count;
};

void seen_paths_init(struct seen_paths *seen);
void seen_paths_done(struct seen_paths *seen);
/* Returns whether the path is new. Any thread may call it. */
bool seen_paths_add(struct seen_paths *seen, const char *path);
