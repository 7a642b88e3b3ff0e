/* The one reading of a host, an authority and a web URL, shared by box.toml, the operator's
 * environment and the workload's requests. No I/O. A function that returns a string returns what is
 * wrong, as the end of a sentence that repeats none of the input, or NULL. */
#pragma once

#include "lib/base/buffer.h"

enum {
    HOST_MAX = 253,
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

struct authority {
    /* Lowercase, without trailing dots. An IPv6 address has no brackets, and a mapped IPv4 address
     * is that address. */
    char host[HOST_MAX + 1];
    uint16_t port;
};

/* Parses host[:port], and leaves `default_port` where there is none. */
const char *authority_read(struct slice text, uint16_t default_port, struct authority *ret)
    MUST_CHECK;
/* The same, but a `default_port` of zero makes the port mandatory. */
bool authority_parse(struct slice text, uint16_t default_port, struct authority *ret) MUST_CHECK;
bool authority_equal(const struct authority *a, const struct authority *b);
/* As on the wire, without the port if it is the default one. The caller frees the result. */
char *authority_format(const struct authority *authority, uint16_t default_port) MUST_CHECK;

/* The slices point into the text. */
struct url {
    bool has_scheme; /* without one it is http */
    bool uses_tls;
    bool has_user;
    struct slice user; /* with the password, still escaped */
    struct authority authority;
    struct slice rest;         /* path, query and fragment */
    struct slice after_scheme; /* as it was spelled */
};

/* Parses [http[s]://][user@]host[:port][rest]. */
const char *url_parse(struct slice text, struct url *ret) MUST_CHECK;
/* Parses one that paths are added to: it has no user, query or fragment. Slashes at its end are
 * dropped, and its canonical path is appended to `path`. */
const char *url_parse_base(struct slice text, struct url *ret, struct buffer *path) MUST_CHECK;
/* Appends a path from a setting as a request's path would be spelled, or it could never match. */
const char *url_read_path(struct slice text, struct buffer *path) MUST_CHECK;
