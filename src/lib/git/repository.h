/* Finds a repository's directories as git does, without running git. Each result is a canonical
 * heap path, or NULL. */
#pragma once

#include "lib/base/buffer.h"

/* The nearest directory at or above `directory` that has a `.git`. */
char *repository_top(const char *directory) MUST_CHECK;
/* The git directory of the work tree at `top`, which has its HEAD and index. */
char *repository_directory(const char *top) MUST_CHECK;
/* The one that has its configuration, hooks and objects. It differs in a linked worktree. */
char *repository_common_directory(const char *git_directory) MUST_CHECK;
/* The same for the work tree at `top`, but only if that lies outside it. */
char *repository_outer_directory(const char *top) MUST_CHECK;

/* Reads a regular file, and never waits for any other kind. */
int repository_read(const char *directory, const char *name, struct buffer *content) MUST_CHECK;
