/* What an answer is about. Two questions are equal if their keys are, and an answer for the run
 * covers each key that starts with the first `narrow_len` or `wide_len` bytes of its own. */
#pragma once

#include "lib/base/buffer.h"
#include "policy/decide.h"

struct approval_key {
    struct buffer bytes;
    size_t narrow_len; /* this file, request, program and first argument, or tool */
    size_t wide_len;   /* its directory, host, program or server */
    /* A connection or a look at metadata. One answer also covers what that leads to. */
    bool is_prelude;
    bool is_of_file;
};

/* `rules` are the forbids that ask: an answer to one is no answer to another. */
struct approval_key approval_key_of(const struct request *request, const struct rule *const *rules,
                                    size_t rule_count);

static inline void approval_key_done(struct approval_key *key)
{
    buffer_done(&key->bytes);
}
