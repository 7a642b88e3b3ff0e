/* Guesses whether a `key = value` line of git's or npm's settings holds a credential. No I/O. */
#pragma once

#include "lib/base/buffer.h"

/* Anywhere in it, also if it is commented out. */
bool credentials_in_line(struct slice line);
/* As its value, and not only inside a URL. */
bool credentials_in_setting(struct slice line);
/* Appends `line` without the credentials of its URLs, and returns whether it had any. */
bool credentials_strip_urls(struct slice line, struct buffer *out);
