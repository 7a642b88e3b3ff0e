/* The names that the standard library takes for those of secrets. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/wire/examiner.h"

/* Appends them as the lines of an ignore file. */
void secret_names_append(struct buffer *out);
/* `name` is the last of a path. */
bool secret_names_match(const char *name);
/* The role that a link of this name gives to what it leads to. */
enum role secret_names_role(const char *name);
