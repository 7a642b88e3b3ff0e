#pragma once

#include "supervisor/records/sink.h"

/* Opens the absolute `path` for appending, creating it and its directories for the user alone. It
 * may not be a symbolic link, nor pass through one inside the canonical `box_dir`. Unless
 * `total_bytes_max` is 0, it is rotated to stay within that (see archive.h). */
int file_sink_open(const char *path, const char *box_dir, uint64_t total_bytes_max,
                   struct sink **ret, struct error *err) MUST_CHECK;
