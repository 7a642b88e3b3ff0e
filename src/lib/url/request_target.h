/* A request's path in the form that the policy is asked about and the server receives. No I/O. */
#pragma once

#include "lib/url/url.h"

struct request_target {
    struct buffer path;
    struct buffer query; /* as the client spelled it */
    bool has_query;
};

void request_target_done(struct request_target *target);
#define AUTO_REQUEST_TARGET AUTO(request_target_done)

/* Parses path[?query][#fragment] into the zeroed `target`. Fails on a % that starts no escape. */
bool request_target_parse(struct slice text, struct request_target *target) MUST_CHECK;

/* Appends an absolute or empty `path` without its dot segments (RFC 3986, section 5.2.4). */
void url_path_remove_dots(struct buffer *out, struct slice path, bool merges_slashes);
