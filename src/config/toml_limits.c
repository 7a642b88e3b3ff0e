#include <errno.h>

#include "config/toml.h"
#include "lib/base/text.h"

enum {
    KEY_PARTS_MAX = 16,
    TABLES_AND_ARRAYS_MAX = 32768,
};

struct scan {
    struct slice rest;
    unsigned line;
};

/* Returns 0 at the end. */
static uint32_t take(struct scan *scan)
{
    uint32_t character = 0;
    if (scan->rest.len > 0)
        text_take_character(&scan->rest, &character);
    scan->line += character == '\n';
    return character;
}

static void skip_string(struct scan *scan, char quote)
{
    const char one[] = { quote, '\0' }, two[] = { quote, quote, '\0' };
    bool is_multiline = slice_skip_prefix(&scan->rest, two);
    while (scan->rest.len > 0) {
        uint32_t character = take(scan);
        if (character == '\\' && quote == '"')
            take(scan);
        else if (character == (uint32_t)quote &&
                 (!is_multiline || slice_skip_prefix(&scan->rest, two)))
            break;
    }
    /* The content of a multi-line string may itself end in quotes. */
    while (is_multiline && slice_skip_prefix(&scan->rest, one))
        continue;
}

int toml_check_limits(const char *text, size_t len, struct error *err)
{
    struct scan scan = { slice_of(text, len), 1 };
    if (slice_skip_prefix(&scan.rest, "\xff\xfe") || slice_skip_prefix(&scan.rest, "\xfe\xff"))
        return error_set(err, -EINVAL, "line 1: the file is UTF-16; save it as UTF-8");
    slice_skip_prefix(&scan.rest, "\xef\xbb\xbf");

    unsigned key_parts = 1, containers = 0;
    while (scan.rest.len > 0) {
        uint32_t character = take(&scan);
        if (character == '"' || character == '\'')
            skip_string(&scan, (char)character);
        if (character == '#')
            while (scan.rest.len > 0 && character != '\n')
                character = take(&scan);
        if (character == '\n' || character == '=' || character == ',')
            key_parts = 1;
        if (character > 0x7f)
            return error_set(err, -EINVAL, "line %u: U+%04X is allowed only in quotes or a comment",
                             scan.line, character);
        if (character == '.' && ++key_parts > KEY_PARTS_MAX)
            return error_set(err, -E2BIG, "line %u: a key has more than %d parts", scan.line,
                             KEY_PARTS_MAX);
        if ((character == '.' || character == '[') && ++containers > TABLES_AND_ARRAYS_MAX)
            return error_set(err, -E2BIG, "line %u: more than %d tables and arrays", scan.line,
                             TABLES_AND_ARRAYS_MAX);
    }
    return 0;
}
