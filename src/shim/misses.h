/* Where the kernel answers a call alone, Box would never learn that a program has looked for a file
 * that the view leaves out. The preloaded library tells it. */
#pragma once

#include <stdbool.h>

/* Whether Box leaves looks at metadata to the kernel in this sandbox. It keeps errno. */
bool kernel_answers_alone(void) __attribute__((visibility("hidden")));

/* Call it after ENOENT. Whether the host may have `path`, and Box has not seen the call. It keeps
 * errno. */
bool miss_needs_box(int dir, const char *path) __attribute__((visibility("hidden")));
