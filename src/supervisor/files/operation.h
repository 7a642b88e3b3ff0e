/* The one path of a file operation. A handler finds its targets and lists what it would do to them.
 * operation_run() judges that, journals, acts and reports. */
#pragma once

#include "supervisor/files/target.h"

enum effect_check {
    CHECK_ALL = 0, /* the view's lists, then the policy where the target is decided */
    CHECK_POLICY,  /* the lists do not demand it */
    CHECK_IMPLIED, /* nor does the call name the path, so a permit is not recorded */
    CHECK_NOTHING, /* the caller's descriptor has that access already */
};

struct effect {
    const struct target *target;
    enum fs_operation kind;
    enum effect_check check;
};

enum {
    EFFECTS_MAX = 4
};

struct open_call {
    int flags;
    mode_t mode;
};

struct operation {
    struct caller *caller;
    struct target *target;
    struct target *new_name;            /* of a rename or a link */
    const struct open_call *open_call;  /* of an open */
    struct effect effects[EFFECTS_MAX]; /* judged in this order, up to the first with no target */

    /* Follows the verdict, so it may say what is missing or in the way. It opens what `act` needs,
     * and changes nothing. If it is NULL, the target must exist. */
    int (*prepare)(struct operation *operation);
    /* Gives the call's result. If it is NULL, that is 0. */
    int (*act)(struct operation *operation);
    const void *arguments; /* for those two */
    bool takes_umask;
    bool is_forecast; /* the caller only asks whether it could, so only a denial leaves a trace */
    struct shield *shield; /* set by operation_run() */
};

void operation_add(struct operation *operation, const struct target *target, enum fs_operation kind,
                   enum effect_check check);

/* Returns what the system call should. The targets may then be out of date. */
int operation_run(struct operation *operation) MUST_CHECK;

/* Only judges one effect on a target that must exist. */
int operation_check(struct caller *caller, struct target *target, enum fs_operation kind)
    MUST_CHECK;

/* An act that takes the umask calls this with the descriptor of what it has made in `parent`,
 * before anyone else has that. A negative `made` is returned as it is. */
int operation_note_made(const struct operation *operation, int parent, int made, mode_t mode)
    MUST_CHECK;
/* The same for the target's entry, after a call that gave `result`. */
int operation_note_entry(const struct operation *operation, int result, mode_t mode) MUST_CHECK;

/* An `act` that leaves the call to the kernel. */
int operation_continue(struct operation *operation);
