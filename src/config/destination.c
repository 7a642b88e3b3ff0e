#include "config/destination.h"

#include <errno.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/url.h"

enum {
    PATTERN_BYTES_MAX = 4096
};

/* Each parse_ function returns what is wrong, or NULL. */

static const char *parse_authority(struct slice text, struct destination *destination)
{
    struct slice rest = text;
    if (slice_is(slice_take_before_any(&rest, ":"), "*"))
        return "matches every host";
    destination->subdomains = slice_skip_prefix(&text, "*.");
    if (memchr(text.ptr, '*', text.len) || (destination->subdomains && text.ptr[0] == '['))
        return "may have `*` in its host only as a leading `*.`";
    struct authority authority;
    const char *problem = authority_read(text, 0, &authority);
    if (problem)
        return problem;
    if (destination->subdomains && strlen(authority.host) > HOST_MAX - strlen("*."))
        return "leaves no room for a subdomain in a host of 253 bytes";
    destination->host = string_copy(authority.host);
    destination->port = authority.port;
    return NULL;
}

static const char *parse_path(const char *text, struct destination *destination)
{
    bool is_suffix = text_starts_with(text, "/*");
    if (is_suffix || text_equal(text, "/"))
        text = &text[is_suffix ? 2 : 1];
    if (strchr(text, '*'))
        return "may have `*` in its path only directly after the first `/`";
    AUTO_BUFFER struct buffer path = buffer_with_limit(PATTERN_BYTES_MAX);
    const char *problem = url_read_path(slice_of_string(text), &path);
    if (path.len > 0)
        destination->path_match = is_suffix ? PATH_MATCH_SUFFIX : PATH_MATCH_PREFIX;
    destination->path = string_copy(buffer_string(&path));
    return problem;
}

static const char *parse_pattern(const char *pattern, struct destination *destination)
{
    if (strlen(pattern) > PATTERN_BYTES_MAX)
        return "is longer than 4096 bytes";
    size_t authority_len = strcspn(pattern, "/");
    if (authority_len > 0 && text_starts_with(&pattern[authority_len - 1], "://"))
        return "has a scheme; start with the host";
    const char *problem = parse_authority(slice_of(pattern, authority_len), destination);
    return problem ? problem : parse_path(&pattern[authority_len], destination);
}

int destination_parse(const char *pattern, struct destination *ret, struct error *err)
{
    struct destination destination = { .spelling = string_copy(pattern) };
    const char *problem = parse_pattern(pattern, &destination);
    if (problem) {
        destination_done(&destination);
        return error_set(err, -EINVAL, "destination \"%.256s\" %s", pattern, problem);
    }
    *ret = destination;
    return 0;
}

void destination_done(struct destination *destination)
{
    free(destination->spelling);
    free(destination->host);
    free(destination->path);
    *destination = (struct destination){ 0 };
}

static bool ends_with(const char *text, const char *ending)
{
    size_t len = strlen(text), ending_len = strlen(ending);
    return len >= ending_len && text_equal(&text[len - ending_len], ending);
}

bool destination_matches_host(const struct destination *destination, const char *host)
{
    if (!destination->subdomains)
        return text_equal(host, destination->host);
    size_t len = strlen(host), domain_len = strlen(destination->host);
    return len > domain_len + 1 && host[len - domain_len - 1] == '.' &&
           ends_with(host, destination->host);
}

static bool matches_port(const struct destination *destination, uint16_t port)
{
    return destination->port ? port == destination->port : port == HTTPS_PORT || port == HTTP_PORT;
}

static bool matches_path(const struct destination *destination, const char *path)
{
    if (destination->path_match != PATH_MATCH_PREFIX)
        return ends_with(path, destination->path);
    size_t len = strlen(destination->path);
    return text_starts_with(path, destination->path) &&
           (path[len - 1] == '/' || path[len] == '/' || path[len] == '\0');
}

bool destination_matches_authority(const struct destination *destination, const char *host,
                                   uint16_t port)
{
    return matches_port(destination, port) && destination_matches_host(destination, host);
}

bool destination_matches(const struct destination *destination, const char *host, uint16_t port,
                         const char *path)
{
    return destination_matches_authority(destination, host, port) &&
           matches_path(destination, path);
}

bool destinations_share_host(const struct destination *a, const struct destination *b)
{
    if (text_equal(a->host, b->host))
        return a->subdomains == b->subdomains;
    return destination_matches_host(a, b->host) || destination_matches_host(b, a->host);
}

bool destinations_overlap(const struct destination *a, const struct destination *b)
{
    if (a->port != b->port && !matches_port(a, b->port) && !matches_port(b, a->port))
        return false;
    /* Some path has any given prefix together with any given suffix. */
    return destinations_share_host(a, b) &&
           (a->path_match != b->path_match || matches_path(a, b->path) || matches_path(b, a->path));
}
