#pragma once

#include "lib/base/buffer.h"

/* Appends the lines of an ignore file for what the standard library takes for secrets. */
void survey_append_secret_names(struct buffer *out);
