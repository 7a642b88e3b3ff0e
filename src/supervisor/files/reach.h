/* The reachable-paths check: what no policy can open or change. */
#pragma once

#include "supervisor/files/target.h"

/* The reason to refuse a decided operation, or NULL. */
const char *reach_refusal(const struct mediator_rules *rules, const struct target *target,
                          enum fs_operation operation);
/* The part that holds for any operation, and needs only the path. */
const char *reach_refusal_of_path(const struct mediator_rules *rules, const char *path);

/* The part that also holds where only lists apply. */
bool reach_forbids_change(const struct mediator_rules *rules, const struct target *target,
                          enum fs_operation operation);
