/* Programs disagree on where an odd value ends, and a line inside a value can look like a name. So
 * the copy ends at the first line that any of them might read otherwise. */
#include "examiner/mask.h"

enum {
    NAME_BYTES_MAX = 128,
    BARE_NAME_BYTES_MAX = 16,
};

static void skip_blanks(struct slice *rest)
{
    while (slice_skip_prefix(rest, " ") || slice_skip_prefix(rest, "\t"))
        ;
}

static bool says_nothing(struct slice line)
{
    line = slice_trim(line);
    return line.len == 0 || line.ptr[0] == '#';
}

static size_t count_of(struct slice text, uint8_t byte)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.ptr[i] == byte;
    return count;
}

static bool take_name(struct slice *rest, struct slice *name)
{
    size_t len = 0;
    for (uint8_t byte; len < rest->len && (byte = rest->ptr[len]); len++)
        if (!isalpha(byte) && byte != '_' && (len == 0 || !(isdigit(byte) || strchr(".-", byte))))
            break;
    return len > 0 && len <= NAME_BYTES_MAX && slice_take(rest, len, name);
}

/* A line of base64 ends in `=` too. */
static bool may_be_base64(struct slice name, struct slice line)
{
    line = slice_trim(line);
    if (line.len > 0)
        return line.ptr[0] == '=';
    for (size_t i = 0; i < name.len; i++)
        if (islower(name.ptr[i]))
            return true;
    return name.len > BARE_NAME_BYTES_MAX && count_of(name, '_') == 0;
}

/* These two return whether the value is sure to end there. */
static bool take_quoted(struct slice *rest, uint8_t quote)
{
    for (struct slice part; slice_take_until(rest, quote, &part);) {
        size_t backslashes = 0;
        while (backslashes < part.len && part.ptr[part.len - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes == 0)
            return says_nothing(slice_take_field(rest, '\n'));
        /* Only some programs take this for an escape. */
        if (quote != '"' || backslashes > 1 || rest->len == 0 || isspace(rest->ptr[0]))
            return false;
    }
    return false;
}

static bool is_whole(struct slice value)
{
    const uint8_t *comment = memmem(value.ptr, value.len, " #", 2);
    if (comment && !memchr(value.ptr, '"', value.len) && !memchr(value.ptr, '\'', value.len))
        value.len = (size_t)(comment - value.ptr);
    value = slice_trim(value);
    for (const char *pair = "(){}[]"; *pair; pair += 2)
        if (count_of(value, (uint8_t)pair[0]) != count_of(value, (uint8_t)pair[1]))
            return false;
    size_t quote_kinds = 0;
    for (const char *quote = "\"'`"; *quote; quote++) {
        size_t count = count_of(value, (uint8_t)*quote);
        if (count % 2 == 1 || (count > 0 && (++quote_kinds > 1 || count_of(value, '\\') > 0)))
            return false;
    }
    return value.len == 0 ||
           (value.ptr[value.len - 1] != '\\' && !strchr("|>", value.ptr[0]) &&
            !memmem(value.ptr, value.len, "<<", 2) && !memmem(value.ptr, value.len, "-----", 5));
}

/* Returns whether a line that can be understood may follow. */
static bool copy_assignment(struct slice *rest, struct buffer *copy)
{
    skip_blanks(rest);
    bool is_exported = slice_skip_prefix(rest, "export ");
    skip_blanks(rest);
    struct slice name, quote;
    if (!take_name(rest, &name))
        return false;
    skip_blanks(rest);
    if (!slice_skip_prefix(rest, "=") ||
        may_be_base64(name, slice_take_field(&(struct slice){ rest->ptr, rest->len }, '\n')))
        return false;
    buffer_printf(copy, "%s%.*s=masked\n", is_exported ? "export " : "", (int)name.len, name.ptr);
    skip_blanks(rest);
    if (rest->len > 0 && strchr("\"'`", rest->ptr[0]) && slice_take(rest, 1, &quote))
        return take_quoted(rest, quote.ptr[0]);
    return is_whole(slice_take_field(rest, '\n'));
}

bool mask_values(struct slice text, struct buffer *copy)
{
    if (memchr(text.ptr, '\0', text.len))
        return false;
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    buffer_append_string(copy, "# Masked by Box: the values are replaced, and the comments are "
                               "left out. The real file is unchanged.\n");
    size_t header_len = copy->len;
    while (text.len > 0) {
        struct slice after = text;
        if (says_nothing(slice_take_field(&after, '\n'))) {
            text = after;
        } else if (!copy_assignment(&text, copy)) {
            if (copy->len == header_len)
                return false;
            buffer_append_string(copy,
                                 "# The rest is left out, since it may be part of a value.\n");
            break;
        }
    }
    return !copy->overflowed;
}
