/* Reading what a view leaves out. It looks missing, as it should to a program that only tries its
 * luck, and the operator's records say that it is not. */
#pragma once

#include "supervisor/files/operation.h"

/* Whether the target is, or would be, in a directory that the launcher has made up. */
static inline bool target_is_made_up(const struct target *target)
{
    return target_has_name(target) && (!target->region || target->region->kind == REGION_EMPTY);
}

/* Whether the operation only reads something missing or made up, and so needs no judging. */
bool absence_settles(const struct operation *operation);
