#pragma once

#include <stdint.h>

enum {
    RETRY_AFTER_SECONDS_MAX = 86400
};

/* The wait that a Retry-After header asks for (RFC 9110, section 10.2.3), up to the maximum. It is
 * 0 if `value` is NULL, unreadable or in the past. */
int64_t retry_after_ms(const char *value, int64_t now_s);
