/* The names that the standard library takes for those of secrets. */
#pragma once

#include "lib/base/buffer.h"

/* Appends them as the lines of an ignore file. */
void secret_names_append(struct buffer *out);
/* `name` is the last of a path. */
bool secret_names_match(const char *name);
