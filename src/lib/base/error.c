#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
    size_t used = strlen(err->text);
    size_t len = strnlen(text, sizeof(err->text) - used - 1);
    memcpy(err->text + used, text, len);
    err->text[used + len] = '\0';
}

void error_describe(struct error *err, const char *format, ...)
{
    char text[ERROR_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    memcpy(err->text, text, strlen(text) + 1);
    err->blames_machine = false;
}

void error_prepend(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof(err->text), format, arguments);
    va_end(arguments);
    append(err, ": ");
    append(err, cause.text);
}

void error_append_cause(struct error *err, int code)
{
    const char *meaning = strerrordesc_np(-code);
    append(err, ": ");
    append(err, meaning ? meaning : "Unknown error");
}
