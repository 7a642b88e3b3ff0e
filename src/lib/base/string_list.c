#include "lib/base/string_list.h"

#include <string.h>

#include "lib/base/memory.h"

void strings_done(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){ 0 };
}

char *strings_add_owned(struct strings *list, char *text)
{
    if ((list->count & (list->count - 1)) == 0)
        list->items = memory_resize(list->items, list->count * 2 + 2, sizeof(char *));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
    return text;
}

char *strings_add(struct strings *list, const char *text)
{
    return strings_add_owned(list, string_copy(text));
}

void strings_add_once(struct strings *list, const char *text)
{
    if (!strings_contain(list, text))
        strings_add(list, text);
}

void strings_extend(struct strings *list, const struct strings *other, size_t first)
{
    for (size_t i = first; i < other->count; i++)
        strings_add(list, other->items[i]);
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void strings_split(struct strings *list, const char *text, char separator)
{
    for (;;) {
        const char *end = strchrnul(text, separator);
        strings_add_owned(list, string_copy_n(text, (size_t)(end - text)));
        if (*end == '\0')
            return;
        text = end + 1;
    }
}

char *strings_join(const struct strings *list, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->items[i]) + strlen(separator);
    char *joined = memory_zeroed(size, 1), *end = joined;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return joined;
}

static char **find_entry(const struct strings *list, const char *name)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i], name, len) == 0 && list->items[i][len] == '=')
            return &list->items[i];
    return NULL;
}

const char *strings_lookup(const struct strings *list, const char *name)
{
    char **entry = find_entry(list, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void strings_assign(struct strings *list, const char *name, const char *value)
{
    char *text = string_format("%s=%s", name, value);
    char **entry = find_entry(list, name);
    if (entry)
        string_replace(entry, text);
    else
        strings_add_owned(list, text);
}
