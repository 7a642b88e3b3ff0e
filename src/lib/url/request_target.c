#include "lib/url/request_target.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/url/percent.h"

/* Escaping can triple a target. */
enum {
    TARGET_MAX = 4 * HTTP_HEAD_MAX
};

void request_target_done(struct request_target *target)
{
    buffer_done(&target->path);
    buffer_done(&target->query);
}

void url_path_remove_dots(struct buffer *out, struct slice path, bool merges_slashes)
{
    size_t root = out->len;
    slice_skip_prefix(&path, "/");
    for (bool is_last = false; !is_last;) {
        struct slice segment = path;
        is_last = !slice_take_until(&path, '/', &segment);
        if (slice_is(segment, "..")) {
            size_t len = out->len;
            while (len > root && out->data[--len] != '/')
                ;
            buffer_truncate(out, len);
        }
        bool is_dropped = slice_is(segment, ".") || slice_is(segment, "..") ||
                          (merges_slashes && segment.len == 0);
        if (!is_dropped || is_last)
            buffer_append_byte(out, '/');
        if (!is_dropped)
            buffer_append(out, segment.ptr, segment.len);
    }
}

bool request_target_parse(struct slice text, struct request_target *target)
{
    target->path = buffer_with_limit(TARGET_MAX);
    target->query = buffer_with_limit(TARGET_MAX);
    text = slice_take_field(&text, '#');
    struct slice path = text;
    target->has_query = slice_take_until(&text, '?', &path);
    if (target->has_query)
        buffer_append(&target->query, text.ptr, text.len);

    AUTO_BUFFER struct buffer decoded = buffer_with_limit(TARGET_MAX);
    if (!percent_normalise(path, &decoded))
        return false;
    url_path_remove_dots(&target->path, buffer_slice(&decoded), false);
    target->had_dot_segment = target->path.len < decoded.len;
    return !target->path.overflowed && !target->query.overflowed;
}

/* What a server may do besides merging slashes. */
enum server_habit {
    DECODES_SLASHES = 1 << 0,   /* nginx, Go and Python */
    DECODES_THE_REST = 1 << 1,  /* nearly all, in choosing a handler */
    TURNS_BACKSLASHES = 1 << 2, /* IIS, and whatever parses as browsers do */
    DROPS_PARAMETERS = 1 << 3,  /* Tomcat and Jetty */
    EVERY_HABIT = (1 << 4) - 1,
};

/* Takes one character, and leaves an escape that the server would not decode as it is. */
static uint8_t take_as_read(struct slice *path, unsigned habits)
{
    struct slice after = *path;
    uint8_t byte;
    if (percent_take_byte(&after, &byte) && isgraph(byte) && byte != '%' &&
        (habits & (byte == '/' ? DECODES_SLASHES : DECODES_THE_REST)))
        *path = after;
    else
        byte = *slice_take_up_to(path, 1).ptr;
    return byte == '\\' && (habits & TURNS_BACKSLASHES) ? '/' : byte;
}

static char *read_as_server(const char *text, unsigned habits)
{
    struct slice path = slice_of_string(text);
    struct buffer out = buffer_with_limit(path.len);
    bool is_in_parameter = false;
    while (path.len > 0) {
        uint8_t byte = take_as_read(&path, habits);
        is_in_parameter = byte != '/' && (is_in_parameter || byte == ';');
        bool is_repeated = byte == '/' && out.len > 0 && out.data[out.len - 1] == '/';
        if (!is_repeated && !(is_in_parameter && (habits & DROPS_PARAMETERS)))
            buffer_append_byte(&out, byte);
    }
    return buffer_take_string(&out);
}

bool url_path_hides_dots(const char *path)
{
    AUTO_FREE char *reading = read_as_server(path, EVERY_HABIT);
    AUTO_FREE char *closed = string_format("%s/", reading);
    return strstr(closed, "/./") || strstr(closed, "/../");
}

void url_path_add_readings(const char *path, struct strings *readings)
{
    if (!strpbrk(path, "%\\;") && !strstr(path, "//"))
        return;
    for (unsigned habits = 0; habits <= EVERY_HABIT; habits++) {
        AUTO_FREE char *reading = read_as_server(path, habits);
        if (!text_equal(reading, path))
            strings_add_once(readings, reading);
    }
}

static bool decodes_to(struct slice encoded, const char *text, bool may_go_on)
{
    AUTO_BUFFER struct buffer decoded = buffer_with_limit(encoded.len);
    percent_decode(&decoded, encoded, false);
    struct slice rest = buffer_slice(&decoded);
    return slice_skip_prefix(&rest, text) && (may_go_on || rest.len == 0);
}

bool request_target_has(const struct request_target *target, const char *name, const char *text,
                        bool may_go_on)
{
    struct slice rest = buffer_slice(&target->query), whole, key, value;
    while (query_take_parameter(&rest, &whole, &key, &value))
        if (decodes_to(key, name, false) && decodes_to(value, text, may_go_on))
            return true;
    return false;
}

void request_target_drop(struct request_target *target, const char *const *names)
{
    struct buffer kept = buffer_with_limit(target->query.max_len);
    struct slice rest = buffer_slice(&target->query), whole, key, value;
    for (bool is_first = true; query_take_parameter(&rest, &whole, &key, &value);) {
        const char *const *name = names;
        while (*name && !decodes_to(key, *name, false))
            name++;
        if (*name)
            continue;
        buffer_printf(&kept, "%s%.*s", is_first ? "" : "&", (int)whole.len, whole.ptr);
        is_first = false;
    }
    buffer_done(&target->query);
    target->query = kept;
    target->has_query = kept.len > 0;
}
