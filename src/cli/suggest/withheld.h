/* What is never suggested, although the policy has no rule against it. */
#pragma once

#include "config/config.h"
#include "policy/request.h"

/* Why no permit is suggested for `request`, or NULL. `stores` are the credential stores. */
const char *withheld_reason(const struct config *config, const struct strings *stores,
                            const struct request *request);
