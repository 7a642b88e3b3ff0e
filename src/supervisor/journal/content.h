/* Copies of files' content. */
#pragma once

#include "supervisor/journal/format.h"

/* Opens the regular file behind `fd`, which may be O_PATH, even if its owner has denied itself
 * that. `flags` is O_RDONLY or O_WRONLY. */
int content_open(int fd, int flags) MUST_CHECK;

/* Fills the empty `to` from the start of `from`, by reflink where the file system has that. */
int content_copy(int from, int to, uint64_t size) MUST_CHECK;

/* Stores `size` bytes of `fd` in `folder` as the copy of `file`, whole or not at all. */
int content_store(int folder, int fd, const struct file_state *file, uint64_t size) MUST_CHECK;
