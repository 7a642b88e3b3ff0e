/* A list of owned strings. Zeroed, it is empty; otherwise `items` ends in NULL, as execve wants. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/macros.h"

struct strings {
    char **items;
    size_t count;
};

void strings_done(struct strings *list);
#define AUTO_STRINGS AUTO(strings_done)

/* These two return the new item. The second takes ownership of a heap string. */
char *strings_add(struct strings *list, const char *text);
char *strings_add_owned(struct strings *list, char *text);
/* Adds a copy, unless the list has that text. */
void strings_add_once(struct strings *list, const char *text);
/* Adds the items of `other` from index `first` on. */
void strings_extend(struct strings *list, const struct strings *other, size_t first);
bool strings_contain(const struct strings *list, const char *text);
/* Adds each field of `text`, empty ones included. */
void strings_split(struct strings *list, const char *text, char separator);
char *strings_join(const struct strings *list, const char *separator) MUST_CHECK;

/* For a list of NAME=value entries. */
const char *strings_lookup(const struct strings *list, const char *name);
void strings_assign(struct strings *list, const char *name, const char *value);
