#include "lib/url/target.h"

#include <ctype.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/url/percent.h"

/* Escaping can triple a target. */
enum {
    TARGET_MAX = 4 * HTTP_HEAD_MAX
};

static bool parse_port(struct slice digits, uint16_t *ret)
{
    unsigned port = 0;
    for (size_t i = 0; i < digits.len; i++) {
        port = port * 10 + (unsigned)(digits.ptr[i] - '0');
        if (!isdigit(digits.ptr[i]) || port > UINT16_MAX)
            return false;
    }
    *ret = (uint16_t)port;
    return port > 0;
}

bool authority_parse(struct slice text, uint16_t default_port, struct authority *ret)
{
    struct slice host;
    bool has_port;
    if (slice_skip_prefix(&text, "[")) {
        if (!slice_take_until(&text, ']', &host) || host_parse_ipv6(host, ret->host) != NULL)
            return false;
        has_port = slice_skip_prefix(&text, ":");
    } else {
        has_port = slice_take_until(&text, ':', &host);
        if (!has_port)
            slice_take(&text, text.len, &host);
        if (host_parse_name(host, ret->host) != NULL)
            return false;
    }
    ret->port = default_port;
    return has_port ? parse_port(text, &ret->port) : text.len == 0 && default_port > 0;
}

bool authority_equal(const struct authority *a, const struct authority *b)
{
    return a->port == b->port && text_equal(a->host, b->host);
}

char *authority_format(const struct authority *authority, uint16_t default_port)
{
    bool is_ipv6 = strchr(authority->host, ':');
    const char *open = is_ipv6 ? "[" : "", *close = is_ipv6 ? "]" : "";
    if (authority->port == default_port)
        return string_format("%s%s%s", open, authority->host, close);
    return string_format("%s%s%s:%u", open, authority->host, close, authority->port);
}

void request_target_done(struct target *target)
{
    buffer_done(&target->path);
    buffer_done(&target->query);
}

void target_remove_dots(struct buffer *out, struct slice path, bool merges_slashes)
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

/* A stray % is refused because decoding could complete it: %%32e would turn into %2e. */
static bool normalise_escapes(struct slice path, struct buffer *out)
{
    while (path.len > 0) {
        uint8_t byte = 0;
        struct slice plain;
        bool needs_escape = percent_take_escape(&path, &byte);
        if (!needs_escape && slice_take(&path, 1, &plain)) {
            byte = plain.ptr[0];
            if (byte == '%')
                return false;
            needs_escape = !isgraph(byte);
        }
        if (needs_escape && !percent_is_unreserved(byte))
            percent_append_escape(out, byte);
        else
            buffer_append_byte(out, byte);
    }
    return !out->overflowed;
}

bool target_parse(struct slice text, struct target *target)
{
    target->path = buffer_with_limit(TARGET_MAX);
    target->query = buffer_with_limit(TARGET_MAX);
    struct slice before;
    if (slice_take_until(&text, '#', &before))
        text = before;
    struct slice path = text;
    target->has_query = slice_take_until(&text, '?', &path);
    if (target->has_query)
        buffer_append(&target->query, text.ptr, text.len);

    AUTO_BUFFER struct buffer decoded = buffer_with_limit(TARGET_MAX);
    if (!normalise_escapes(path, &decoded))
        return false;
    target_remove_dots(&target->path, buffer_slice(&decoded), false);
    return !target->path.overflowed && !target->query.overflowed;
}

bool target_split_url(struct slice url, struct slice *ret_authority, struct slice *ret_rest)
{
    static const char scheme[] = "http://";
    struct slice start;
    if (!slice_take(&url, strlen(scheme), &start) ||
        strncasecmp((const char *)start.ptr, scheme, start.len) != 0)
        return false;
    size_t len = 0;
    while (len < url.len && url.ptr[len] != '/' && url.ptr[len] != '?' && url.ptr[len] != '#')
        len++;
    slice_take(&url, len, ret_authority);
    *ret_rest = url;
    return true;
}
