#include "lib/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *require(void *allocation)
{
    if (allocation)
        return allocation;
    fputs("strands-box: error: out of memory\n", stderr);
    abort();
}

void *memory_zeroed(size_t count, size_t size)
{
    return require(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return require(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *memory_append(void *array_address, size_t *count, size_t size)
{
    char **array = array_address;
    if ((*count & (*count - 1)) == 0)
        *array = memory_resize(*array, *count ? *count * 2 : 1, size);
    return memset(*array + (*count)++ * size, 0, size);
}

char *string_copy(const char *text)
{
    return require(strdup(text));
}

char *string_copy_n(const char *text, size_t max_len)
{
    return require(strndup(text, max_len));
}

char *string_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    return require(len < 0 ? NULL : text);
}
