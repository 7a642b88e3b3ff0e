#include "lib/base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

/* Escaping makes at most six bytes of one. */
enum {
    ESCAPED_MAX = ERROR_TEXT_MAX * 8
};

static void emit(struct buffer *line)
{
    buffer_append_byte(line, '\n');
    /* With stderr gone there is nobody left to tell. */
    int ignored = file_write_all(STDERR_FILENO, buffer_slice(line));
    (void)ignored;
}

void log_plain(const char *format, ...)
{
    char text[ERROR_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer line = buffer_with_limit(ESCAPED_MAX);
    text_append_escaped(&line, slice_of_string(text));
    emit(&line);
}

void log_each(const char *opening, const struct strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        log_plain("%s%s", opening, texts->items[i]);
}

void log_error(const struct error *err)
{
    AUTO_BUFFER struct buffer lines = buffer_with_limit(ESCAPED_MAX);
    buffer_append_string(&lines, "strands-box: error: ");
    struct slice rest = slice_of_string(err->text), line;
    while (slice_take_until(&rest, '\n', &line)) {
        text_append_escaped(&lines, line);
        buffer_append_byte(&lines, '\n');
    }
    text_append_escaped(&lines, rest);
    emit(&lines);
}
