#include "examiner/git_config.h"

#define END_OF_TEXT (-1)

struct git_config_reader git_config_read(struct slice text)
{
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    struct buffer empty = buffer_with_limit(GIT_CONFIG_BYTES_MAX);
    return (struct git_config_reader){
        .rest = text,
        .is_malformed = text.len > GIT_CONFIG_BYTES_MAX || memchr(text.ptr, '\0', text.len),
        .section = empty,
        .subsection = empty,
        .key = empty,
        .value = empty,
    };
}

void git_config_reader_done(struct git_config_reader *reader)
{
    buffer_done(&reader->section);
    buffer_done(&reader->subsection);
    buffer_done(&reader->key);
    buffer_done(&reader->value);
}

static int take(struct slice *rest)
{
    struct slice byte;
    if (slice_skip_prefix(rest, "\r\n"))
        return '\n';
    return slice_take(rest, 1, &byte) ? byte.ptr[0] : END_OF_TEXT;
}

static int peek(struct slice rest)
{
    return take(&rest);
}

static bool ends_line(int byte)
{
    return byte == '\n' || byte == END_OF_TEXT;
}

static bool is_blank(int byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static void skip_blanks(struct slice *rest)
{
    while (is_blank(peek(*rest)))
        take(rest);
}

static void take_name(struct slice *rest, const char *punctuation, struct buffer *name)
{
    buffer_truncate(name, 0);
    for (int byte; (byte = peek(*rest)) > 0 && (isalnum(byte) || strchr(punctuation, byte));)
        buffer_append_byte(name, (uint8_t)tolower(take(rest)));
}

static bool take_header(struct git_config_reader *reader)
{
    struct slice *rest = &reader->rest;
    take_name(rest, "-.", &reader->section);
    buffer_truncate(&reader->subsection, 0);
    /* [section.subsection] is an older spelling. */
    struct slice after_dot = buffer_slice(&reader->section), before_dot;
    if (slice_take_until(&after_dot, '.', &before_dot)) {
        buffer_append(&reader->subsection, after_dot.ptr, after_dot.len);
        buffer_truncate(&reader->section, before_dot.len);
        return after_dot.len > 0 && take(rest) == ']';
    }
    if (!is_blank(peek(*rest)))
        return reader->section.len > 0 && take(rest) == ']';
    skip_blanks(rest);
    if (take(rest) != '"')
        return false;
    for (int byte; (byte = take(rest)) != '"';) {
        byte = byte == '\\' ? take(rest) : byte;
        if (ends_line(byte))
            return false;
        buffer_append_byte(&reader->subsection, (uint8_t)byte);
    }
    reader->is_odd |= reader->subsection.len == 0;
    return take(rest) == ']';
}

static bool take_escape(struct slice *rest, struct buffer *value)
{
    static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    int byte = take(rest);
    const char *known = ends_line(byte) ? NULL : strchr(written, byte);
    if (known)
        buffer_append_byte(value, (uint8_t)meant[known - written]);
    return known || ends_line(byte);
}

/* Stops before a comment or the line break. */
static bool take_value(struct slice *rest, struct buffer *value)
{
    bool is_quoted = false;
    size_t len = 0; /* without the blanks at the end */
    for (int byte; !ends_line(byte = peek(*rest)) && (is_quoted || !strchr("#;", byte));) {
        take(rest);
        bool is_padding = is_blank(byte) && !is_quoted;
        if (byte == '"')
            is_quoted = !is_quoted;
        else if (byte == '\\' && !take_escape(rest, value))
            return false;
        else if (byte != '\\' && (!is_padding || value->len > 0))
            buffer_append_byte(value, (uint8_t)byte);
        len = is_padding ? len : value->len;
    }
    buffer_truncate(value, len);
    return !is_quoted;
}

static bool take_setting(struct git_config_reader *reader)
{
    struct slice *rest = &reader->rest, start = *rest;
    take_name(rest, "-", &reader->key);
    while (slice_skip_prefix(rest, " ") || slice_skip_prefix(rest, "\t"))
        ;
    bool is_valid =
        ends_line(peek(*rest)) || (take(rest) == '=' && take_value(rest, &reader->value));
    reader->setting = slice_of(start.ptr, start.len - rest->len);
    return is_valid;
}

static bool take_line(struct git_config_reader *reader)
{
    struct slice *rest = &reader->rest;
    for (skip_blanks(rest); slice_skip_prefix(rest, "["); skip_blanks(rest)) {
        reader->is_odd |= reader->has_header;
        reader->has_header = true;
        if (!take_header(reader))
            return false;
    }
    if (isalpha(peek(*rest)) && !take_setting(reader))
        return false;
    int byte = take(rest);
    if (byte == '#' || byte == ';')
        while (!ends_line(byte))
            byte = take(rest);
    return ends_line(byte);
}

bool git_config_next(struct git_config_reader *reader)
{
    struct slice start = reader->rest;
    if (reader->is_malformed || start.len == 0)
        return false;
    reader->has_header = false;
    reader->setting = slice_of_string("");
    buffer_truncate(&reader->key, 0);
    buffer_truncate(&reader->value, 0);
    reader->is_malformed = !take_line(reader);
    reader->line = slice_of(start.ptr, start.len - reader->rest.len);
    return !reader->is_malformed;
}

bool git_config_sets(const struct git_config_reader *reader, const char *const *names)
{
    for (; *names; names++) {
        struct slice name = slice_of_string(*names);
        if (slice_skip_prefix(&name, buffer_string(&reader->section)) &&
            slice_skip_prefix(&name, reader->subsection.len > 0 ? ".*." : ".") &&
            slice_equal(name, buffer_slice(&reader->key)))
            return true;
    }
    return false;
}
