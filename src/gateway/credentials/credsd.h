/* A client of the Credentials Daemon: one line of JSON-RPC each way on a Unix socket. No error
 * repeats anything that the daemon said. */
#pragma once

#include "config/aws_profile.h"

int credsd_check_health(const char *socket_path, struct error *err) MUST_CHECK;
int credsd_check_environment(const char *socket_path, const char *environment, struct error *err)
    MUST_CHECK;
/* Fills the zeroed `keys`. */
int credsd_get_keys(const char *socket_path, const char *environment, struct aws_keys *keys,
                    struct error *err) MUST_CHECK;
