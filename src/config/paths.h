/* Paths as box.toml spells them. Each `char *` result is a heap string. */
#pragma once

#include <stdbool.h>

#include "lib/base/string_list.h"

/* An absolute path without `.` components and doubled or trailing slashes. */
char *path_tidy(const char *absolute) MUST_CHECK;
/* Tidies `spelling` with `~` or `~/` as `home`. NULL if that is not absolute. */
char *path_expand(const char *spelling, const char *home) MUST_CHECK;
bool path_climbs(const char *path);

/* A filesystem list takes no pattern, so there each of * ? [ ] { } needs a backslash before it.
 * Any other backslash stands for itself. */
char *path_escape(const char *path) MUST_CHECK;
/* NULL if one of them has none. */
char *path_unescape(const char *spelling) MUST_CHECK;

/* Resolves as much of the path as exists on the host, and keeps the rest. */
char *path_resolve_existing(const char *absolute) MUST_CHECK;
/* Like realpath(3), and adds the canonical path of each symbolic link on the way to `links`. */
char *path_resolve_noting_links(const char *absolute, struct strings *links) MUST_CHECK;

/* Adds those links, and where they lead or would lead. */
void path_add_way(const char *absolute, struct strings *way);
/* Whether every user may read canonical `path`, and reach it. */
bool path_is_public(const char *path);

/* Whether it leads to a regular file that this user may run. */
bool path_is_program(const char *path);
/* The first program of that name on `search_path`, or NULL. Relative directories are passed over:
 * they would name whatever is in the workspace. */
char *path_search(const char *search_path, const char *name) MUST_CHECK;
