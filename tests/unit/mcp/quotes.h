#pragma once

#include "lib/base/memory.h"
#include "lib/base/slice.h"

/* JSON is easier to read in C with single quotes. Returns a heap string with double ones. */
static inline char *requote(const char *text)
{
    char *copy = string_copy(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}
