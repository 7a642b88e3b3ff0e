/* Paths as text. Nothing here touches the file system. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"
#include "lib/base/string_list.h"

/* Whether `path` is absolute, with no name that is empty, `.` or `..`. */
bool path_is_canonical(const char *path);
/* Whether canonical `path` is `tree` or lies beneath it. */
bool path_is_within(const char *path, const char *tree);
/* Whether canonical `path` lies strictly beneath `tree`. */
bool path_is_beneath(const char *path, const char *tree);
/* The first of `trees` that `path` is within, or NULL. */
const char *path_find_tree(const struct strings *trees, const char *path);
/* Whether either is within the other. */
bool path_overlaps(const char *a, const char *b);
const char *path_last_name(const char *path);

/* These return heap strings. */
char *path_join(const char *dir, const char *name) MUST_CHECK;
char *path_parent(const char *absolute) MUST_CHECK;
/* The spelling that policy sees: `~` or `~/...` at or under `home`. */
char *path_abbreviate(const char *path, const char *home) MUST_CHECK;
