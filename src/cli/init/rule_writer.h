/* What the writers of policy.dw share. What was found on the host goes only into literals, never
 * into a comment. */
#pragma once

#include "lib/base/buffer.h"

#define ACTION(name) "Box::Action::\"" name "\""
#define CHANGES ACTION("fs:write") ", " ACTION("fs:delete") ", " ACTION("fs:move")

/* Appends the literal of a `like`: `path` is text, and `pattern` continues it. No literal can spell
 * a stray byte, so a wildcard stands for it: such a path may appear only in a `forbid`. */
void append_pattern(struct buffer *out, const char *home, const char *path, const char *pattern);
