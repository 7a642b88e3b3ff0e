/* A client of the Credentials Daemon: one line of JSON-RPC each way on a Unix socket. No error
 * repeats anything that the daemon said. */
#pragma once

#include "config/aws_profile.h"

/* Checks that the daemon has `name`. Call it before any thread starts, and before the other two.
 * `path` is for messages, and must last. */
int credsd_check(const char *path, const char *name, bool is_token, struct error *err) MUST_CHECK;
/* Fills the zeroed `keys`. */
int credsd_get_keys(const char *name, struct aws_keys *keys, struct error *err) MUST_CHECK;
/* The caller owns *ret. Sets *life_ms only if the token expires. */
int credsd_get_token(const char *name, char **ret, int64_t *life_ms, struct error *err) MUST_CHECK;
