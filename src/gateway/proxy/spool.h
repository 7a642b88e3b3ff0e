/* A request's body, kept whole because it must be measured, signed or classified before it is sent.
 * A small one stays in memory, and a larger one goes to an unnamed file. */
#pragma once

#include "lib/base/buffer.h"

enum {
    SPOOL_MEMORY_MAX = 64 * KIB
};
/* For all spools together. S3 takes at most 5 GiB in one request. */
#define SPOOLS_TOTAL_MAX ((uint64_t)8 << 30)

struct spool {
    struct buffer tail; /* what follows the file's content */
    int fd;
    uint64_t len;
};

struct spool spool_empty(void);
/* Leaves it empty. */
void spool_done(struct spool *spool);

/* Gives -EFBIG past the total limit. */
int spool_append(struct spool *spool, struct slice bytes) MUST_CHECK;
/* Appends to `out` the next bytes from `offset` on, at most `max_len`, and returns how many. */
int spool_read(const struct spool *spool, uint64_t offset, size_t max_len, struct buffer *out)
    MUST_CHECK;

/* Put these around the time for which the whole content is in memory. A large one waits while
 * several others are loaded. */
void spool_begin_loading(const struct spool *spool);
void spool_end_loading(const struct spool *spool);
