/* A file's extended attributes, as one text: `name=value&` for each, sorted and percent-encoded.
 * Only those count that a box can change. Each `fd` may be O_PATH. */
#pragma once

#include "lib/base/buffer.h"

#define EXTENDED_TEXT_BYTES_MAX (3 * MIB)
#define EXTENDED_UNKNOWN "?" /* they could not be read, or are past that limit */

/* The others hold security labels and capabilities. */
bool extended_is_changeable(const char *name);

char *extended_describe(int fd) MUST_CHECK;
/* True also for EXTENDED_UNKNOWN. */
bool extended_are(int fd, const char *text);
/* Makes them what `text` says, and may change the file's mode to do so. */
int extended_restore(int fd, const char *text) MUST_CHECK;
