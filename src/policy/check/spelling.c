#include "policy/check/spelling.h"

#include <arpa/inet.h>
#include <limits.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/url/address.h"
#include "lib/url/percent.h"
#include "lib/url/url.h"
#include "policy/catalog.h"

#define ADDRESS_BYTES "0123456789abcdef:." WILDCARD
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789.-_" WILDCARD

/* Takes `text`, and notes the reason if that changes anything. */
static void correct_as(struct misspelling *found, enum misspelling_kind kind, const char *reason,
                       char *text)
{
    if (!found->reason && (!text || !text_equal(text, found->text))) {
        found->reason = reason;
        found->kind = kind;
    }
    string_replace(&found->text, text);
}

static void correct(struct misspelling *found, const char *reason, char *text)
{
    correct_as(found, MISSPELLED_OTHERWISE, reason, text);
}

static void correct_bytes(struct misspelling *found, const char *reason, int (*map)(int))
{
    char *text = string_copy(found->text);
    for (char *c = text; *c; c++)
        *c = (char)map((unsigned char)*c);
    correct(found, reason, text);
}

static int star_as_wildcard(int byte)
{
    return byte == '*' ? WILDCARD[0] : byte;
}

static bool is_made_of(const char *text, const char *bytes)
{
    return !text[strspn(text, bytes)];
}

/* What follows `directory` in `text`, if that starts with it as whole names. */
static const char *after_directory(const char *text, const char *directory)
{
    size_t len = directory ? strlen(directory) : 0;
    while (len > 0 && directory[len - 1] == '/')
        len--;
    return len > 0 && strncmp(text, directory, len) == 0 && (!text[len] || text[len] == '/')
               ? &text[len]
               : NULL;
}

static const char *after_home(const struct policy_source *source, const char *text)
{
    return after_directory(text, source->home) ?: after_directory(text, source->canonical_home);
}

bool spelling_hides_home(const struct policy_source *source, const char *text)
{
    for (const char *rest = strchr(text, WILDCARD[0]); rest && *rest; rest++)
        if (after_home(source, rest))
            return true;
    return false;
}

static void correct_start(const struct policy_source *source, struct misspelling *found,
                          bool abbreviates)
{
    static const char home_reason[] = "a path under the operator home is spelled ~/\u2026";
    const char *text = found->text, *rest = abbreviates ? after_home(source, text) : NULL;
    AUTO_FREE char *homes = path_parent(source->canonical_home ?: "/");
    AUTO_FREE char *any_home = path_join(homes, WILDCARD);
    if (rest) {
        correct_as(found, MISSPELLED_HOME, home_reason, string_format("~%s", rest));
    } else if (abbreviates && homes[1] && (rest = after_directory(text, any_home))) {
        correct(found, home_reason, string_format("~%s", *rest ? rest : "/" WILDCARD));
    } else if ((rest = after_directory(text, "$HOME") ?: after_directory(text, "${HOME}"))) {
        correct(found, "a policy has no variables", string_format("~%s", rest));
    } else if (text[0] != '/' && text[0] != WILDCARD[0] && !after_directory(text, "~") &&
               !(abbreviates && text_starts_with(text, "~" WILDCARD))) {
        bool is_unknown = !text[0] || text[0] == '~' || text[0] == '$';
        correct(found, "a path starts with / or ~/",
                is_unknown ? NULL : string_format(WILDCARD "/%s", text));
    }
}

static void correct_names(struct misspelling *found)
{
    size_t len = strlen(found->text);
    while (len > 1 && found->text[len - 1] == '/')
        len--;
    correct_as(found, MISSPELLED_LAST_SLASH, "a directory is spelled without a trailing slash",
               string_copy_n(found->text, len));

    AUTO_BUFFER struct buffer text = buffer_with_limit(len);
    struct slice rest = slice_of_string(found->text), name = slice_take_field(&rest, '/');
    buffer_append(&text, name.ptr, name.len);
    bool goes_up = false;
    while (rest.len > 0) {
        name = slice_take_field(&rest, '/');
        goes_up |= slice_is(name, "..");
        if (name.len > 0 && !slice_is(name, ".") && buffer_append_byte(&text, '/'))
            buffer_append(&text, name.ptr, name.len);
    }
    const char *open = strchr(found->text, '{'), *comma = open ? strchr(open, ',') : NULL;
    if (comma && strchr(comma, '}') && strchr(found->text, WILDCARD[0]))
        correct(found, "a pattern has no braces, so each choice needs a pattern of its own", NULL);
    else
        correct(found, "a path has no name that is empty, `.` or `..`",
                goes_up ? NULL : string_copy(text.len ? buffer_string(&text) : "/"));
}

/* The first `len` bytes of `text` as an absolute path; NULL if they cannot be looked up. */
static char *host_path(const struct policy_source *source, const char *text, size_t len)
{
    const char *home = source->canonical_home;
    if (!source->resolve_path || len == 0 || len >= PATH_MAX)
        return NULL;
    if (text[0] == '/')
        return string_copy_n(text, len);
    return text[0] == '~' && home && home[1] ? string_format("%s%.*s", home, (int)len - 1, &text[1])
                                             : NULL;
}

/* Resolves the links in as much of `path` as exists. */
static char *resolve_existing(const struct policy_source *source, const char *path)
{
    AUTO_FREE char *head = string_copy(path);
    for (char *slash; (slash = strrchr(head, '/')); *slash = '\0') {
        AUTO_FREE char *real = source->resolve_path(head);
        const char *rest = &path[strlen(head)];
        if (real)
            return string_format("%s%s", *rest && !real[1] ? "" : real, rest);
    }
    return string_copy(path);
}

static bool has_real_stars(const struct policy_source *source, const char *text)
{
    const char *star = strrchr(text, '*');
    AUTO_FREE char *path =
        star ? host_path(source, text, (size_t)(strchrnul(star, '/') - text)) : NULL;
    AUTO_FREE char *real = path ? source->resolve_path(path) : NULL;
    return real != NULL;
}

/* Only the names before the first wildcard are known. */
static void correct_links(const struct policy_source *source, struct misspelling *found)
{
    const char *text = found->text, *home = source->canonical_home;
    const char *wildcard = strchr(text, WILDCARD[0]);
    const char *rest = wildcard ? memrchr(text, '/', (size_t)(wildcard - text)) : strchr(text, 0);
    AUTO_FREE char *known = rest ? host_path(source, text, (size_t)(rest - text)) : NULL;
    AUTO_FREE char *real = known ? resolve_existing(source, known) : NULL;
    if (!real || text_equal(real, known))
        return;
    AUTO_FREE char *parent = path_parent(known), *real_parent = resolve_existing(source, parent);
    AUTO_FREE char *spelling = path_abbreviate(real, home ?: "/");
    bool is_last = !wildcard && text_equal(parent, real_parent);
    correct_as(found, is_last ? MISSPELLED_AS_LINK : MISSPELLED_OTHERWISE,
               "a path is spelled with its symbolic links resolved",
               string_format("%s%s", *rest && !real[1] ? "" : spelling, rest));
}

static void correct_file_path(const struct policy_source *source, struct misspelling *found,
                              bool abbreviates)
{
    correct_start(source, found, abbreviates);
    if (found->text)
        correct_names(found);
    if (found->text)
        correct_links(source, found);
}

static void correct_url_path(struct misspelling *found)
{
    const char *text = found->text, *host = strstr(text, "://");
    if (text[0] != '/' && text[0] != WILDCARD[0])
        correct(found, "a request's path starts with /",
                host ? string_copy(strchr(&host[3], '/') ?: "/") : string_format("/%s", text));
    correct(found, "a request's path has no query or fragment",
            string_copy_n(found->text, strcspn(found->text, "?#")));

    AUTO_BUFFER struct buffer escaped = buffer_with_limit(3 * strlen(found->text));
    for (struct slice rest = slice_of_string(found->text); rest.len > 0;) {
        /* A wildcard may complete an escape. */
        if (!percent_normalise(slice_take_before_any(&rest, WILDCARD), &escaped))
            return;
        if (slice_skip_prefix(&rest, WILDCARD))
            buffer_append_string(&escaped, WILDCARD);
    }
    correct(found, "a request's path has only the escapes that it needs, in upper case",
            string_copy(buffer_string(&escaped)));
    if (strstr(found->text, "/./") || strstr(found->text, "/../"))
        correct(found, "a request's path has no `.` or `..` segment", NULL);
}

static bool may_be_ipv6(const char *text)
{
    const char *colon = strchr(text, ':'), *dot = strchr(text, '.');
    return colon && is_made_of(text, ADDRESS_BYTES) && (!dot || dot > colon);
}

static void correct_host(struct misspelling *found)
{
    correct_bytes(found, "a host is spelled in lower case", tolower);
    const char *scheme_end = strstr(found->text, "://");
    const char *host = scheme_end ? &scheme_end[3] : found->text;
    correct(found, "a host has no scheme or path", string_copy_n(host, strcspn(host, "/")));
    host = found->text;
    if (host[0] == '[')
        correct(found, "an address has no brackets",
                string_copy_n(&host[1], strcspn(&host[1], "]")));
    else if (!may_be_ipv6(host))
        correct(found, "the port is a field of its own", string_copy_n(host, strcspn(host, ":")));

    size_t len = strlen(found->text);
    while (len > 0 && found->text[len - 1] == '.')
        len--;
    correct(found, "a host has no dot at its end", string_copy_n(found->text, len));
    if (found->text[0] == '.')
        correct(found, "a host does not start with a dot",
                string_format(WILDCARD "%s", found->text));

    AUTO_FREE char *bracketed = string_format("[%s]", found->text);
    struct authority authority;
    if (authority_parse(slice_of_string(bracketed), HTTP_PORT, &authority))
        correct(found, "an address is spelled in its shortest form", string_copy(authority.host));
    else if (!found->text[0] || (!may_be_ipv6(found->text) && !is_made_of(found->text, NAME_BYTES)))
        correct(found, "a host is made of a-z 0-9 . - _, with other letters in xn-- form", NULL);
}

/* The pattern for 10.0.0.0/8, /16 or /24; NULL for any other range. */
static char *pattern_of_range(const char *range)
{
    static const char *const lengths[] = { "/8", "/16", "/24" };
    const char *dot = strchr(range, '.');
    for (size_t i = 0; dot && i < ARRAY_LEN(lengths); i++, dot = strchr(&dot[1], '.'))
        if (text_equal(strchr(range, '/'), lengths[i]))
            return string_format("%.*s." WILDCARD, (int)(dot - range), range);
    return NULL;
}

static void correct_address(struct misspelling *found, struct slice field)
{
    correct_bytes(found, "an address is spelled in lower case", tolower);
    const char *text = found->text;
    struct ip_address address;
    char shortest[INET6_ADDRSTRLEN];
    bool is_whole = !strchr(text, WILDCARD[0]);
    if (strchr(text, '/'))
        correct(found, "an address is compared as text, not with a range", pattern_of_range(text));
    else if (!is_made_of(text, ADDRESS_BYTES) || (is_whole && !address_parse(text, &address)))
        correct(found, "that is not an address", NULL);
    else if (slice_is(field, "ip4") ? strchr(text, ':') != NULL
                                    : slice_is(field, "ip6") && !strchr(text, ':') && is_whole)
        correct(found, "ip4 and ip6 each hold only addresses of their own kind", NULL);
    else if (is_whole && slice_is(field, "ip6") && inet_pton(AF_INET6, text, &address.v6.sin6_addr))
        correct(
            found, "an address is spelled in its shortest form",
            string_copy(inet_ntop(AF_INET6, &address.v6.sin6_addr, shortest, sizeof(shortest))));
    else if (is_whole)
        correct(found, "an address is spelled as it is dialled, in its shortest form",
                string_copy(address.text));
}

/* A policy may serve boxes with other servers, so only a near miss is a mistake. */
static void correct_server(const struct strings *servers, struct misspelling *found)
{
    if (!servers || strings_contain(servers, found->text))
        return;
    AUTO_FREE char *space = catalog_namespace(found->text);
    for (size_t i = 0; i < servers->count && !strchr(found->text, WILDCARD[0]); i++) {
        AUTO_FREE char *declared = catalog_namespace(servers->items[i]);
        if (strcasecmp(space, declared) == 0)
            correct(found, "a server is spelled as in box.toml", string_copy(servers->items[i]));
    }
}

struct misspelling misspelling_find(const struct policy_source *source, enum action action,
                                    struct slice field, const char *text, bool is_pattern)
{
    struct misspelling found = { .text = string_copy(text) };
    if (!is_pattern &&
        slice_is_one_of(field,
                        "cwd host ip ip4 ip6 method server path program program_path tool") &&
        !has_real_stars(source, text))
        correct_bytes(&found, "only `like` reads a star as a wildcard", star_as_wildcard);

    struct slice version = field;
    if (slice_is(field, "path") && action_has_url(action))
        correct_url_path(&found);
    else if (slice_is_one_of(field, "path program_path cwd"))
        correct_file_path(source, &found, !slice_is(field, "cwd"));
    else if (slice_is(field, "host"))
        correct_host(&found);
    else if (slice_skip_prefix(&version, "ip"))
        correct_address(&found, field);
    else if (slice_is(field, "method") && action_has_url(action))
        correct_bytes(&found, "a method is spelled in upper case", toupper);
    else if (slice_is(field, "server"))
        correct_server(source->mcp_servers, &found);
    else if (slice_is(field, "program") && strchr(text, ' ') && !strchr(text, '/'))
        correct(&found, "a program is the first word alone; `command` has them all", NULL);
    return found;
}
