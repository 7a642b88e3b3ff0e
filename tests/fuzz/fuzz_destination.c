/* Four lines: two destination patterns, a request's authority, and a path. Canonical forms are
 * fixed points, a pattern matches the request that spells it, and two patterns that match one
 * request are known to overlap. */
#include "config/destination.h"
#include "config/paths.h"
#include "fuzz.h"
#include "lib/base/path.h"
#include "lib/url/percent.h"
#include "lib/url/request_target.h"

static bool has_dot_segment(const char *path)
{
    AUTO_FREE char *closed = string_format("%s/", path);
    return strstr(closed, "/./") || strstr(closed, "/../") || strcasestr(closed, "%2e");
}

static bool parse_authority(struct slice text, struct authority *ret)
{
    if (!authority_parse(text, HTTPS_PORT, ret))
        return false;
    AUTO_FREE char *canonical = authority_format(ret, HTTPS_PORT);
    struct authority again;
    REQUIRE(authority_parse(slice_of_string(canonical), HTTPS_PORT, &again));
    REQUIRE(authority_equal(ret, &again));
    return true;
}

static bool parse_target(struct slice text, struct request_target *ret)
{
    if (!request_target_parse(text, ret))
        return false;
    const char *path = buffer_string(&ret->path);
    REQUIRE(path[0] == '/' && strlen(path) == ret->path.len && !has_dot_segment(path));
    AUTO_REQUEST_TARGET struct request_target again = { 0 };
    REQUIRE(request_target_parse(buffer_slice(&ret->path), &again));
    REQUIRE(same_content(&ret->path, &again.path) && !again.has_query);
    return true;
}

/* A pattern that nothing matches would leave a route silently dead. */
static void check_matches_itself(const struct destination *destination)
{
    AUTO_FREE char *request = string_copy(destination->spelling);
    for (char *star; (star = strchr(request, '*'));)
        *star = 'x';
    struct slice path = slice_of_string(request), host = { 0 };
    slice_take(&path, strcspn(request, "/"), &host);
    struct authority authority;
    AUTO_REQUEST_TARGET struct request_target target = { 0 };
    REQUIRE(parse_authority(host, &authority) && parse_target(path, &target));
    REQUIRE(destination_matches(destination, authority.host, authority.port,
                                buffer_string(&target.path)));
}

static bool parse_pattern(struct slice text, struct destination *ret)
{
    static struct error err;
    AUTO_FREE char *pattern = string_of(text);
    if (destination_parse(pattern, ret, &err) < 0)
        return false;
    check_matches_itself(ret);
    REQUIRE(destinations_overlap(ret, ret));
    return true;
}

static void check_percent_encoding(struct slice text)
{
    AUTO_OUTPUT(encoded);
    AUTO_OUTPUT(decoded);
    percent_encode(&encoded, text, "/");
    percent_decode(&decoded, buffer_slice(&encoded), true);
    REQUIRE(slice_equal(buffer_slice(&decoded), text));
}

static void check_file_path(struct slice text)
{
    AUTO_FREE char *typed = string_of(text);
    if (typed[0] != '/')
        return;
    AUTO_FREE char *tidy = path_tidy(typed), *again = path_tidy(tidy);
    REQUIRE(text_equal(tidy, again) && !strstr(tidy, "//") && !strstr(tidy, "/./"));
    AUTO_FREE char *parent = path_parent(tidy), *joined = path_join(parent, path_last_name(tidy));
    REQUIRE(text_equal(joined, tidy) && path_is_within(tidy, parent));
    REQUIRE(path_is_beneath(tidy, parent) == !text_equal(tidy, "/"));
}

void fuzz(struct slice input)
{
    AUTO(destination_done) struct destination a = { 0 }, b = { 0 };
    AUTO_REQUEST_TARGET struct request_target target = { 0 };
    struct authority authority;
    int parsed = parse_pattern(take_line(&input), &a);
    parsed += parse_pattern(take_line(&input), &b);
    parsed += parse_authority(take_line(&input), &authority);
    parsed += parse_target(input, &target);
    check_percent_encoding(input);
    check_file_path(input);
    if (parsed < 4)
        return;
    const char *path = buffer_string(&target.path);
    REQUIRE(destinations_overlap(&a, &b) == destinations_overlap(&b, &a));
    if (destination_matches(&a, authority.host, authority.port, path) &&
        destination_matches(&b, authority.host, authority.port, path))
        REQUIRE(destinations_overlap(&a, &b));
}
