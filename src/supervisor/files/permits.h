/* Asks the policy about a path, and keeps the permit until the operation has ended.
 *
 * A decision may wait for the operator. The lock of names.h is let go meanwhile, so the call then
 * starts again from its path. A permit that it has already serves only the same question: whatever
 * was swapped in during the wait is judged afresh, and nothing else is counted twice. */
#pragma once

#include "supervisor/files/operation.h"

struct path_question {
    const struct operation *operation;
    const struct target *target; /* NULL for a path that the call only implies */
    const char *path;            /* canonical */
    enum fs_operation kind;
    const char *refusal; /* why not even a permit will do, or NULL */
    bool is_left_out;    /* that refusal lasts only until a reload */
};

/* Returns 0, -EACCES, or CHANGED_MEANWHILE after a wait. */
int permits_ask(const struct path_question *asked) MUST_CHECK;

/* Whether a forbid would apply to the path for its name alone. It leaves no event and no record. */
enum forbidding permits_foresee(const struct mediator_rules *rules, const char *path,
                                enum fs_operation kind);

/* Whether the history wants to know how the operation ends. */
bool permits_are_observed(const struct caller *caller);

/* The call starts again. */
void permits_rewind(struct caller *caller);

/* Tells the history how the permitted effects have ended, and forgets them. */
void permits_report(struct caller *caller, bool failed);

enum action action_of(enum fs_operation kind);
