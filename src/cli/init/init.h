/* `box init`: looks at the project in the working directory, and writes a box for it. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

bool init_knows_agent(const char *name);

/* NULL for `agent` takes the first that is installed; for `directory`, the default place. Prints
 * what to run. A failure leaves nothing behind, and no file is ever replaced. */
int init_box(const char *agent, const char *directory, struct error *err) MUST_CHECK;
