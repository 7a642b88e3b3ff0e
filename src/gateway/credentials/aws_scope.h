/* The service and the region that a request to AWS is signed for. No I/O. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"

enum {
    AWS_SCOPE_NAME_MAX = 63 /* a DNS label */
};

struct aws_scope {
    char service[AWS_SCOPE_NAME_MAX + 1];
    char region[AWS_SCOPE_NAME_MAX + 1];
};

bool aws_scope_set(struct aws_scope *scope, const char *service, const char *region) MUST_CHECK;
/* Fails unless the canonical `host` is one of AWS's own. The client's own signature is no guide:
 * with it, the workload could have a request for any service signed and sent to a host of its own.
 */
bool aws_scope_of(const char *host, const char *path, struct aws_scope *ret) MUST_CHECK;
bool aws_scope_is_s3(const struct aws_scope *scope);
