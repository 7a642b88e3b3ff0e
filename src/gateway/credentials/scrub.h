/* Replaces secrets in a stream of bytes with [REDACTED], wherever the stream is cut. No I/O.
 *
 * The workload sees where the output is cut, and may have written the reply's text. So what is kept
 * back never depends on how much of it matches: a secret could then be guessed byte by byte. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/string_list.h"

enum {
    SCRUB_SPELLINGS_MAX = 6 /* four of Basic authentication, and two of the operator's proxy */
};

enum scrub_moment {
    /* More is at hand. A fixed number of bytes is kept back. */
    SCRUB_FLOWING,
    /* The source has paused. Only a last word that could be part of such a secret is kept back. */
    SCRUB_PAUSED,
    SCRUB_ENDED,
};

/* Zeroed, it passes everything. */
struct scrubber {
    struct scrub_stage {
        struct slice secret;
        unsigned widest_class; /* among the secret's bytes */
        struct buffer held;
        struct buffer output;
    } stages[SCRUB_SPELLINGS_MAX];
    size_t stage_count;
};

/* `spellings` are not empty, and are borrowed. */
struct scrubber scrubber_for(const struct strings *spellings);
void scrubber_done(struct scrubber *scrubber);
#define AUTO_SCRUBBER AUTO(scrubber_done)

/* Returns what may be passed on, which is valid until the next call. */
struct slice scrubber_run(struct scrubber *scrubber, struct slice input, enum scrub_moment moment);
