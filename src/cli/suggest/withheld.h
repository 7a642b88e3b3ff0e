/* What is never suggested, although the policy has no rule against it. */
#pragma once

#include "config/config.h"
#include "policy/request.h"

/* Why no permit is suggested for `request`, or NULL. `stores` are the credential stores. */
const char *withheld_reason(const struct config *config, const struct strings *stores,
                            const struct request *request);
/* The same, but a file that programs only look for as they start passes. */
const char *withheld_as_dangerous(const struct config *config, const struct strings *stores,
                                  const struct request *request);

bool path_is_start_up_file(const char *path);
