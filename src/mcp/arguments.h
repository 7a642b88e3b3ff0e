/* From a call's JSON arguments to Cedar's values. No I/O. */
#pragma once

#include <jansson.h>

#include "policy/schema.h"

/* What does not fit its type is untyped, so that only a rule that needs it faults. The result
 * points into `arguments`, which may be NULL. */
struct value arguments_type(const struct action_schema *tool, const json_t *arguments,
                            struct arena *arena);
