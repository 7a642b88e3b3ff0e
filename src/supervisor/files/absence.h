/* Reading what a view leaves out. It looks missing, as it should to a program that only tries its
 * luck, and the operator's records say that it is not. */
#pragma once

#include "supervisor/files/operation.h"

/* Whether the target is, or would be, in a directory that the launcher has made up. */
static inline bool target_is_made_up(const struct target *target)
{
    return target_has_name(target) && (!target->region || target->region->kind == REGION_EMPTY);
}

enum {
    ABSENCE_UNSETTLED = 1
};
/* Gives 0 or a negative errno if the operation only reads something missing, made up or left out,
 * and so needs no judging. */
int absence_answer(const struct operation *operation) MUST_CHECK;

enum reaching {
    REACHING_TO_LOOK,
    REACHING_TO_OPEN,
    REACHING_TO_CREATE,
};

/* If the target is a regular file in a part of the home that is left out, or could be made there,
 * it becomes the host's. It is then decided like any other, so that the operator can allow it. */
void absence_reach_file(const struct caller *caller, struct target *target, enum reaching why);

/* The start of the caller's command line, which it can have rewritten. */
void absence_read_arguments(const struct caller *caller, struct strings *ret);
