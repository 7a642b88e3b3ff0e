#pragma once

#include "lib/base/macros.h"
#include "lib/base/slice.h"

/* A tool call's encoded arguments, as a policy would spell them. The caller frees the text. */
char *arguments_show(struct slice encoded) MUST_CHECK;
