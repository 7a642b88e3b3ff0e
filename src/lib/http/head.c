#include "lib/http/head.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/base64.h"
#include "lib/base/memory.h"

void http_head_done(struct http_head *head)
{
    free(head->headers);
    strings_done(&head->storage);
    *head = (struct http_head){ 0 };
}

static bool is_token_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '-' || (byte != 0 && strchr("!#$%&'*+.^_`|~", byte));
}

bool http_is_token(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_token_byte(text.ptr[i]))
            return false;
    return text.len > 0;
}

static bool is_field_text(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((text.ptr[i] < ' ' && text.ptr[i] != '\t') || text.ptr[i] == 0x7f)
            return false;
    return true;
}

int http_head_measure(struct slice input, size_t *scanned)
{
    /* Another protocol, TLS for one, might never send an empty line. */
    if (input.len > 0 && input.ptr[0] != '\r' && !is_token_byte(input.ptr[0]))
        return -EBADMSG;
    size_t end = input.len < HTTP_HEAD_MAX ? input.len : HTTP_HEAD_MAX;
    for (size_t i = *scanned > 2 ? *scanned : 2; i < end; i++) {
        const uint8_t *at = input.ptr + i;
        if (at[0] == '\n' && (at[-1] == '\n' || (at[-1] == '\r' && at[-2] == '\n')))
            return (int)i + 1;
    }
    *scanned = end;
    return end == HTTP_HEAD_MAX ? -E2BIG : 0;
}

/* A bare line feed in a request is a way to make two parsers disagree. Some servers send them, and
 * a reply is safe to accept, because only our own serialisation of it travels on. */
static bool take_line(struct slice *text, bool needs_return, struct slice *ret)
{
    if (!slice_take_until(text, '\n', ret))
        return false;
    bool has_return = ret->len > 0 && ret->ptr[ret->len - 1] == '\r';
    ret->len -= has_return;
    return (has_return || !needs_return) && is_field_text(*ret);
}

/* `field` lies in the head's own copy of the text, and the byte after it has been consumed. */
static const char *terminate(struct slice field)
{
    char *text = (char *)field.ptr;
    text[field.len] = '\0';
    return text;
}

const char *http_head_keep(struct http_head *head, struct slice text)
{
    char *copy = memory_zeroed(text.len + 1, 1);
    if (text.len > 0)
        memcpy(copy, text.ptr, text.len);
    return strings_add_owned(&head->storage, copy);
}

static const char *parse_headers(struct slice text, bool is_request, struct http_head *head)
{
    for (;;) {
        struct slice line, name;
        if (!take_line(&text, is_request, &line))
            return "a header line holds a control character or does not end in CRLF";
        if (line.len == 0)
            return text.len == 0 ? NULL : "text follows the head";
        bool has_name = slice_take_until(&line, ':', &name);
        /* A proxy must take this space out of a reply (RFC 9112, section 5.1). */
        while (has_name && !is_request && name.len > 0 && isblank(name.ptr[name.len - 1]))
            name.len--;
        if (!has_name || !http_is_token(name))
            return "a header's name is malformed";
        if (head->header_count == HTTP_HEADERS_MAX)
            return "there are too many headers";
        *ARRAY_APPEND(head->headers, head->header_count) =
            (struct http_header){ terminate(name), terminate(slice_trim(line)) };
    }
}

static bool parse_version(struct slice text, struct http_head *head)
{
    head->is_1_0 = slice_is(text, "HTTP/1.0");
    return head->is_1_0 || slice_is(text, "HTTP/1.1");
}

/* Some servers read `post` as POST, which a rule on the method would not. */
static bool is_method(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (islower(text.ptr[i]))
            return false;
    return http_is_token(text) && text.len <= HTTP_METHOD_MAX;
}

const char *http_request_parse(struct slice text, struct http_head *head)
{
    text = slice_of(http_head_keep(head, text), text.len);
    slice_skip_prefix(&text, "\r\n"); /* RFC 9112, section 2.2 */
    struct slice line, method, target;
    if (!take_line(&text, true, &line) || !slice_take_until(&line, ' ', &method) ||
        !slice_take_until(&line, ' ', &target) || target.len == 0 ||
        memchr(target.ptr, '\t', target.len))
        return "the request line is malformed";
    if (!is_method(method))
        return "the method is not a token in upper case";
    if (!parse_version(line, head))
        return "the version is neither HTTP/1.1 nor HTTP/1.0";
    head->method = terminate(method);
    head->target = terminate(target);
    return parse_headers(text, true, head);
}

static size_t find(const struct http_head *head, const char *name, size_t from)
{
    while (from < head->header_count && strcasecmp(head->headers[from].name, name) != 0)
        from++;
    return from;
}

bool http_elements_next(struct http_elements *elements, struct slice *ret)
{
    const struct http_head *head = elements->head;
    do {
        if (elements->rest.len == 0) {
            size_t at = find(head, elements->name, elements->next_header);
            if (at == head->header_count)
                return false;
            elements->rest = slice_of_string(head->headers[at].value);
            elements->next_header = at + 1;
        }
        *ret = slice_trim(slice_take_field(&elements->rest, ','));
    } while (ret->len == 0);
    return true;
}

/* The same length twice, in two headers or as a list, is one length (RFC 9110, section 8.6). */
static void merge_equal_lengths(struct http_head *head)
{
    struct http_elements lengths = { .head = head, .name = "Content-Length" };
    struct slice last = { 0 };
    size_t count = 0;
    for (struct slice item; http_elements_next(&lengths, &item); last = item)
        if (count++ > 0 && !slice_equal(last, item))
            return;
    if (count > 1)
        http_head_set(head, "Content-Length", http_head_keep(head, last));
}

const char *http_reply_parse(struct slice text, struct http_head *head)
{
    text = slice_of(http_head_keep(head, text), text.len);
    struct slice line, version, code;
    if (!take_line(&text, false, &line) || !slice_take_until(&line, ' ', &version) ||
        !parse_version(version, head) || !slice_take(&line, 3, &code) ||
        (line.len > 0 && !slice_skip_prefix(&line, " ")))
        return "the status line is malformed";
    for (size_t i = 0; i < code.len; i++) {
        if (!isdigit(code.ptr[i]) || code.ptr[0] == '0')
            return "the status is malformed";
        head->status = head->status * 10 + (code.ptr[i] - '0');
    }
    head->reason = terminate(line);
    const char *problem = parse_headers(text, false, head);
    merge_equal_lengths(head);
    return problem;
}

bool http_basic_decode(const char *value, struct buffer *out)
{
    struct slice rest = slice_of_string(value);
    return slice_is_in_any_case(slice_take_field(&rest, ' '), "Basic") &&
           base64_decode(slice_trim(rest), out);
}

size_t http_head_count(const struct http_head *head, const char *name)
{
    size_t count = 0;
    for (size_t i = find(head, name, 0); i < head->header_count; i = find(head, name, i + 1))
        count++;
    return count;
}

const char *http_head_single(const struct http_head *head, const char *name)
{
    return http_head_count(head, name) == 1 ? head->headers[find(head, name, 0)].value : NULL;
}

bool http_head_lists(const struct http_head *head, const char *name, const char *element)
{
    struct http_elements elements = { .head = head, .name = name };
    for (struct slice item; http_elements_next(&elements, &item);)
        if (slice_is_in_any_case(item, element))
            return true;
    return false;
}

bool http_head_has_type(const struct http_head *head, const char *type)
{
    return strncasecmp(http_head_single(head, "Content-Type") ?: "", type, strlen(type)) == 0;
}

bool http_head_keeps_alive(const struct http_head *head)
{
    return !head->is_1_0 && !http_head_lists(head, "Connection", "close");
}

static void remove_from(struct http_head *head, const char *name, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < head->header_count; i++)
        if (strcasecmp(head->headers[i].name, name) != 0)
            head->headers[kept++] = head->headers[i];
    head->header_count = kept;
}

void http_head_remove(struct http_head *head, const char *name)
{
    remove_from(head, name, 0);
}

void http_head_set(struct http_head *head, const char *name, const char *value)
{
    size_t at = find(head, name, 0);
    if (at == head->header_count)
        ARRAY_APPEND(head->headers, head->header_count)->name =
            http_head_keep(head, slice_of_string(name));
    head->headers[at].value = http_head_keep(head, slice_of_string(value));
    remove_from(head, name, at + 1);
}

void http_head_set_length(struct http_head *head, uint64_t len)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRIu64, len);
    http_head_set(head, "Content-Length", digits);
}

void http_head_remove_hop_by_hop(struct http_head *head)
{
    static const char *const names[] = {
        "Connection",         "Proxy-Connection", "Proxy-Authorization",
        "Proxy-Authenticate", "Keep-Alive",       "TE",
        "Transfer-Encoding",  "Upgrade",          "Trailer",
    };
    struct http_elements options = { .head = head, .name = "Connection" };
    AUTO_STRINGS struct strings listed = { 0 };
    for (struct slice name; http_elements_next(&options, &name);)
        strings_add_owned(&listed, slice_copy(name));
    for (size_t i = 0; i < listed.count; i++)
        http_head_remove(head, listed.items[i]);
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        http_head_remove(head, names[i]);
}

void http_head_append_headers(const struct http_head *head, struct buffer *out)
{
    for (size_t i = 0; i < head->header_count; i++) {
        buffer_append_string(out, head->headers[i].name);
        buffer_append_string(out, ": ");
        buffer_append_string(out, head->headers[i].value);
        buffer_append_string(out, "\r\n");
    }
}
