#include "lib/base/string_set.h"

#include <search.h>
#include <string.h>

#include "lib/base/memory.h"

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

void string_set_done(struct string_set *set)
{
    tdestroy(take_ptr(&set->root), free);
}

bool string_set_has(const struct string_set *set, const char *text)
{
    return tfind(text, &set->root, compare_texts);
}

bool string_set_add(struct string_set *set, const char *text)
{
    bool is_new = !string_set_has(set, text);
    if (is_new && !tsearch(string_copy(text), &set->root, compare_texts))
        abort();
    return is_new;
}

int compare_leading_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}
