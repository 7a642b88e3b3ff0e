/* What is never suggested, although the policy has no rule against it. */
#pragma once

#include "config/config.h"
#include "policy/request.h"

/* Why no permit is written for `request`, or NULL. `stores` are the credential stores. */
const char *withheld_as_dangerous(const struct config *config, const struct strings *stores,
                                  const struct request *request);

/* Whether programs only look for it as they start. */
bool path_is_start_up_file(const char *path);
