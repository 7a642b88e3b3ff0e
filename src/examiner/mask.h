/* Copies of files with their secrets taken out. No I/O. */
#pragma once

#include "lib/base/buffer.h"

/* Keeps the names of a file of NAME=value lines. Returns false if it is no such file. */
bool mask_values(struct slice text, struct buffer *copy) MUST_CHECK;
