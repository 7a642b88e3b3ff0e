/* Looks a path up in git's index, as gitformat-index(5) describes versions 2 to 4. No I/O. */
#pragma once

#include "lib/base/slice.h"

enum {
    GIT_SHA1_BYTES = 20,
    GIT_SHA256_BYTES = 32,
};

/* Gives the id of the content that `index` has for `path`, which is relative to the work tree. */
bool git_index_find(struct slice index, size_t id_len, const char *path, struct slice *ret_id);

/* Whether git would give a file with `content` this id, also after turning CRLF into LF. */
bool git_id_matches(struct slice id, struct slice content);
