/* A request's path in the form that the policy is asked about and the server receives. No I/O. */
#pragma once

#include "lib/base/string_list.h"
#include "lib/url/url.h"

struct request_target {
    struct buffer path;
    struct buffer query; /* as the client spelled it */
    bool has_query;
    bool had_dot_segment; /* which `path` no longer has */
};

void request_target_done(struct request_target *target);
#define AUTO_REQUEST_TARGET AUTO(request_target_done)

/* Parses path[?query][#fragment] into the zeroed `target`. Fails on a % that starts no escape. */
bool request_target_parse(struct slice text, struct request_target *target) MUST_CHECK;

/* Appends an absolute or empty `path` without its dot segments (RFC 3986, section 5.2.4). */
void url_path_remove_dots(struct buffer *out, struct slice path, bool merges_slashes);

/* Servers differ in how they read a canonical path: they may merge slashes, decode the remaining
 * escapes, take a backslash for a slash, and drop what follows a `;` in a segment. */

/* Whether one of them would find a dot segment in it. */
bool url_path_hides_dots(const char *path);
/* Adds each such reading that differs from `path`. */
void url_path_add_readings(const char *path, struct strings *readings);

/* Whether a parameter has that name, and a value that is `text` or starts with it, once unescaped.
 */
bool request_target_has(const struct request_target *target, const char *name, const char *text,
                        bool may_go_on);
/* Removes the parameters with one of the NULL-terminated `names`. */
void request_target_drop(struct request_target *target, const char *const *names);
