/* The trees whose changes are summed up in a line each: .git, those that can be rebuilt, and those
 * that git ignored before the run, so that a run cannot hide a change by ignoring it. */
#pragma once

#include "cli/changes/survey.h"

/* One of the directories above the latest path. */
struct ignore_level {
    size_t len; /* of its path with a final slash; 0 for the workspace */
    struct strings patterns;
};

/* Zeroed but for `survey`, it is ready. */
struct summed_trees {
    const struct survey *survey;
    const char *path;
    struct ignore_level *levels;
    size_t depth;
};

/* The length of the path of the tree that holds `path`, or 0. It is quickest in sorted order. */
size_t summed_trees_find(struct summed_trees *trees, const char *path);
void summed_trees_done(struct summed_trees *trees);
