/* A run's changed files in the order in which the user should read them. */
#pragma once

#include "cli/changes/survey.h"

enum outline_rank {
    RANK_RUNS_OUTSIDE, /* a build script or the like, which the user may later run unconfined */
    RANK_FILE,
    RANK_TREE,
};

struct outline_item {
    enum outline_rank rank;
    const struct past_path *entry; /* the first of a tree */
    size_t tree_len;               /* of the tree's path */
    size_t added, modified, deleted;
};

struct outline {
    struct outline_item *items;
    size_t count;
};

typedef bool outline_filter(const struct past_path *entry);

/* Takes the changed entries that `wants` accepts. A directory that was made or removed is left out
 * if an entry in it tells of that. */
struct outline outline_make(const struct survey *survey, outline_filter *wants);
void outline_done(struct outline *outline);

/* Appends the escaped path, with a slash after a tree's, and returns its width in columns. */
size_t outline_append_name(struct buffer *line, const struct outline_item *item);

static inline bool is_file(mode_t mode)
{
    return mode && !S_ISDIR(mode);
}
