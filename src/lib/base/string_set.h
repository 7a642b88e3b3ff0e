/* A set of owned strings. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>

struct string_set {
    void *root;
};

/* Leaves it empty. */
void string_set_done(struct string_set *set);
bool string_set_has(const struct string_set *set, const char *text);
/* Adds a copy, and returns whether it is new. */
bool string_set_add(struct string_set *set, const char *text);

/* For qsort(3) and tsearch(3): orders strings, or structs whose first member is one. */
int compare_leading_strings(const void *a, const void *b);
