/* RFC 3986, section 6.2.2, and what the URL parsers of Node, Python's pydantic and Rust do beyond
 * it (the WHATWG URL standard): whatever a server's parser would change must be changed here. */
#include "mcp/uri.h"

#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/percent.h"
#include "lib/url/request_target.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const struct web_scheme {
    const char *name;
    unsigned long port;
} web_schemes[] = {
    { "http:", 80 }, { "https:", 443 }, { "ws:", 80 }, { "wss:", 443 }, { "ftp:", 21 }
};

static bool skip_slash(struct slice *in)
{
    return slice_skip_prefix(in, "/") || slice_skip_prefix(in, "\\");
}

/* Decodes what needs no escape, and escapes what a parser would drop or escape itself. */
static void append_normal(struct buffer *out, struct slice text, bool is_lowered)
{
    while (text.len > 0) {
        uint8_t byte;
        bool is_escaped = percent_take_byte(&text, &byte);
        if (is_escaped ? percent_is_unreserved(byte)
                       : byte > ' ' && byte < 0x7f && !strchr("%\"<>`", byte))
            buffer_append_byte(out, is_lowered ? (uint8_t)tolower(byte) : byte);
        else
            percent_append_escape(out, byte);
    }
}

/* A server decodes the whole path before it opens the file, so %2F separates too. */
static bool append_file(struct buffer *out, struct slice rest, bool keeps_escapes)
{
    buffer_append_string(out, "//");
    struct slice after = rest;
    int slashes = 0;
    while (slashes < 2 && skip_slash(&after))
        slashes++;
    if (slashes == 2) {
        AUTO_BUFFER struct buffer host = buffer_with_limit(out->max_len);
        percent_decode(&host, slice_take_before_any(&after, "/\\"), false);
        for (size_t i = 0; i < host.len; i++)
            host.data[i] = (uint8_t)tolower(host.data[i]);
        if (!slice_is(buffer_slice(&host), "localhost"))
            percent_encode(out, buffer_slice(&host), ":[]");
        rest = after;
    }
    AUTO_BUFFER struct buffer path = buffer_with_limit(out->max_len);
    for (buffer_append_byte(&path, '/'); rest.len > 0;) {
        uint8_t byte;
        bool is_escaped = percent_take_byte(&rest, &byte);
        if (byte == '\0')
            return false;
        if (byte == '/' || (byte == '\\' && !is_escaped))
            buffer_append_byte(&path, '/');
        else
            percent_encode(&path, slice_of(&byte, 1),
                           keeps_escapes && is_escaped ? "" : "!$&'()*+,;=:@[]");
    }
    url_path_remove_dots(out, buffer_slice(&path), true);
    return true;
}

static bool append_web_authority(struct buffer *out, struct slice authority,
                                 const struct web_scheme *scheme)
{
    for (struct slice user; slice_take_until(&authority, '@', &user);) {
        append_normal(out, user, false);
        buffer_append_byte(out, '@');
    }
    if (authority.len == 0 || authority.ptr[0] == ':')
        return false;
    if (authority.ptr[0] == '[')
        append_normal(out, slice_take_before_any(&authority, "]"), true);
    append_normal(out, slice_take_before_any(&authority, ":"), true);
    if (!slice_skip_prefix(&authority, ":"))
        return true;
    AUTO_BUFFER struct buffer port = buffer_with_limit(out->max_len);
    append_normal(&port, authority, false);
    unsigned long number = strtoul(buffer_string(&port), NULL, 10);
    if (strspn(buffer_string(&port), "0123456789") < port.len)
        buffer_printf(out, ":%s", buffer_string(&port));
    else if (port.len > 0 && number != scheme->port)
        buffer_printf(out, ":%lu", number);
    return true;
}

static bool append_other(struct buffer *out, struct slice rest)
{
    const struct web_scheme *web = NULL;
    for (size_t i = 0; i < ARRAY_LEN(web_schemes); i++)
        if (text_equal(buffer_string(out), web_schemes[i].name))
            web = &web_schemes[i];
    bool has_authority = web || slice_skip_prefix(&rest, "//");
    if (has_authority)
        buffer_append_string(out, "//");
    while (web && skip_slash(&rest))
        ;
    if (web && !append_web_authority(out, slice_take_before_any(&rest, "/\\?#"), web))
        return false;
    if (!web && has_authority)
        append_normal(out, slice_take_before_any(&rest, "/?#"), false);

    AUTO_BUFFER struct buffer path = buffer_with_limit(out->max_len);
    append_normal(&path, slice_take_before_any(&rest, "?#"), false);
    for (size_t i = 0; web && i < path.len; i++)
        path.data[i] = path.data[i] == '\\' ? '/' : path.data[i];
    /* With no authority, a path that came to start with two slashes would be read as one. */
    if (web || buffer_string(&path)[0] == '/')
        url_path_remove_dots(out, buffer_slice(&path), !has_authority);
    else
        buffer_append(out, path.data, path.len);
    append_normal(out, rest, false);
    return true;
}

static char *normalize(const char *uri, bool keeps_escapes)
{
    struct slice rest = slice_of_string(uri), scheme;
    while (rest.len > 0 && rest.ptr[0] <= ' ')
        slice_take(&rest, 1, &scheme);
    while (rest.len > 0 && rest.ptr[rest.len - 1] <= ' ')
        rest.len--;

    /* Each byte may become an escape, and a few slashes may be added. */
    AUTO_BUFFER struct buffer out = buffer_with_limit(3 * rest.len + 8);
    const char *start = (const char *)rest.ptr;
    size_t len = strspn(start, LETTERS "0123456789+-.");
    if (isalpha(rest.ptr[0]) && start[len] == ':' && slice_take(&rest, len + 1, &scheme))
        append_normal(&out, scheme, true);
    else if (memchr(start, ':', strcspn(start, "/?#")))
        return NULL; /* decoding could make a scheme of it */
    bool is_valid = text_equal(buffer_string(&out), "file:")
                        ? append_file(&out, rest, keeps_escapes)
                        : append_other(&out, rest);
    return is_valid ? string_copy(buffer_string(&out)) : NULL;
}

char *uri_canonicalize(const char *uri)
{
    return normalize(uri, false);
}

/* URL parsers drop control characters and turn backslashes, which a decoder would not. */
static bool differs_only_in_escapes(const char *uri, const char *canonical)
{
    AUTO_BUFFER struct buffer one = buffer_with_limit(strlen(uri));
    AUTO_BUFFER struct buffer other = buffer_with_limit(strlen(canonical));
    percent_decode(&one, slice_of_string(uri), false);
    percent_decode(&other, slice_of_string(canonical), false);
    return !strpbrk(uri, "\t\r\n\\") && slice_equal(buffer_slice(&one), buffer_slice(&other));
}

/* Servers look a resource up by the very string that they listed, so that is changed only where it
 * has to be. Most end a file's name at `?` or `#`, but some take the rest as a part of it. */
bool uri_read(const char *uri, struct uri_readings *readings)
{
    AUTO_FREE char *whole = uri_canonicalize(uri);
    if (!whole)
        return false;
    const char *tail = uri + (text_starts_with(whole, "file:") ? strcspn(uri, "?#") : strlen(uri));
    AUTO_FREE char *head = string_copy_n(uri, (size_t)(tail - uri));
    AUTO_FREE char *resolved = normalize(head, true);
    if (!resolved)
        return false;
    readings->decided = uri_canonicalize(head);
    readings->sent = string_format(
        "%s%s", differs_only_in_escapes(head, readings->decided) ? head : resolved, tail);
    if (!strpbrk(tail, "./\\%"))
        return true;
    readings->also_decided = uri_canonicalize(readings->sent);
    return readings->also_decided;
}

void uri_readings_done(struct uri_readings *readings)
{
    free(readings->sent);
    free(readings->decided);
    free(readings->also_decided);
}
