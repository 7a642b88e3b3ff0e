/* What all the sandboxes of one run may use together. The operator's environment can change each.
 */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

struct run_limits {
    int64_t processes; /* threads count too */
    int64_t tmp_bytes; /* in every /tmp and /dev/shm */
};

int run_limits_read(struct run_limits *ret, struct error *err) MUST_CHECK;
