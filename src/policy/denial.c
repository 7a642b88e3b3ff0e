/* The text that tells whoever hit a denial what was refused, and by which rule. */
#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "lib/base/text.h"
#include "policy/decide.h"

enum {
    SUBJECT_BYTES_MAX = 1024,
    DENIAL_BYTES_MAX = 4093,
};

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool is_invisible(uint32_t character)
{
    return character == 0xa0 || character == 0xad || character == 0x180e ||
           (character >= 0x2000 && character <= 0x200f) ||
           (character >= 0x202f && character <= 0x206f &&
            (character == 0x202f || character >= 0x205f)) ||
           character == 0x3000 || (character >= 0xe000 && character <= 0xf8ff) ||
           character == 0xfeff || (character >= 0xfff9 && character <= 0xfffb) ||
           character >= 0xe0000;
}

/* Without Unicode's tables, everything beyond ASCII is escaped. */
static bool shows_as_itself(uint32_t character)
{
    if (text_is_unsafe(character) || character < 0x80)
        return !text_is_unsafe(character);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    return unicode && !is_invisible(character) && iswprint_l(character, unicode) &&
           !iswctype_l(character, wctype_l("combining", unicode), unicode);
}

static void escape_next(struct buffer *out, struct slice *in)
{
    struct slice start = *in;
    uint32_t character;
    bool is_utf8 = text_take_character(in, &character);
    if (is_utf8 && (character == '\\' || character == '\'' || character == '"'))
        buffer_printf(out, "\\%c", character);
    else if (!is_utf8 || character < ' ' || shows_as_itself(character))
        text_append_escaped(out, slice_of(start.ptr, start.len - in->len));
    else
        buffer_printf(out, "\\u{%x}", character);
}

char *request_subject(const struct request *request)
{
    const struct mcp_input *mcp = &request->mcp;
    switch (request->action) {
    case ACTION_NET_CONNECT:
    case ACTION_TCP_CONNECT:
        return string_format("%s:%lld", request->net.host, (long long)request->net.port);
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        return string_format("%s:%lld%s", request->http.host, (long long)request->http.port,
                             request->http.path);
    case ACTION_SHELL_EXEC:
        return string_copy(request->shell.program);
    case ACTION_SHELL_SPAWN:
        return string_copy(request->shell.program_path);
    case ACTION_MCP_CALL:
    case ACTION_MCP_TOOL:
        return string_format("%s/%s", mcp->server,
                             mcp->tool ?: mcp->prompt ?: mcp->uri ?: mcp->method);
    default:
        return string_copy(request->fs.path);
    }
}

static void append_subject(struct buffer *out, const struct request *request)
{
    AUTO_FREE char *subject = request_subject(request);
    if (!subject[strspn(subject, " \t\r\n")])
        return;
    buffer_append_string(out, " on '");
    size_t limit = out->len + SUBJECT_BYTES_MAX;
    for (struct slice rest = slice_of_string(subject); rest.len > 0;) {
        size_t before = out->len;
        escape_next(out, &rest);
        if (out->len > limit) {
            buffer_truncate(out, before);
            buffer_append_string(out, "...");
            break;
        }
    }
    buffer_append_byte(out, '\'');
}

static void append_annotation(struct buffer *out, struct slice text)
{
    while (text.len > 0 && out->len <= DENIAL_BYTES_MAX) {
        struct slice start = text;
        uint32_t character;
        text_take_character(&text, &character);
        if (character == '\\')
            buffer_append_byte(out, '\\');
        text_append_escaped(out, slice_of(start.ptr, start.len - text.len));
    }
}

static void append_forbids(struct buffer *out, const struct decision *decision)
{
    for (size_t i = 0; i < decision->rule_count && out->len <= DENIAL_BYTES_MAX; i++) {
        const struct rule *rule = decision->rules[i];
        buffer_append_string(out, i ? "; [policy: " : " [policy: ");
        append_annotation(out, rule->id.len > 0 ? rule->id : slice_of_string(rule->name));
        buffer_append_string(out, rule->description.len > 0 ? "]: " : "]");
        append_annotation(out, rule->description);
    }
    if (!strchr(".!?", buffer_string(out)[out->len - 1]))
        buffer_append_byte(out, '.');
}

void denial_append(struct buffer *out, const struct request *request,
                   const struct decision *decision)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(2 * DENIAL_BYTES_MAX);
    buffer_append_string(&text, "policy denied this operation");
    append_subject(&text, request);
    if (decision->cause == CAUSE_FORBIDDEN)
        append_forbids(&text, decision);
    else if (decision->cause == CAUSE_CATALOG_AWAITED)
        buffer_append_string(&text,
                             " [policy-pending]: The complete policy bundle is not installed.");
    else if (decision->cause == CAUSE_FAULT)
        buffer_append_string(&text, " because the request could not be evaluated.");
    else
        buffer_append_string(&text, " [default-deny]: No permit policy matched this request.");

    if (text.len > DENIAL_BYTES_MAX) {
        size_t len = DENIAL_BYTES_MAX;
        while ((text.data[len] & 0xc0) == 0x80)
            len--;
        buffer_truncate(&text, len);
        buffer_append_string(&text, "...");
    }
    buffer_append(out, text.data, text.len);
}
