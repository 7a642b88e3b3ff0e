/* Starts programs outside any sandbox. Functions return a negative errno on failure. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"

/* In place of a descriptor. */
enum {
    SPAWN_DEV_NULL = -1
};

struct spawn {
    const char *path; /* NULL for argv[0], which is not looked up on PATH */
    char *const *argv;
    char *const *environment; /* NULL for an empty one */
    const char
        *inherited; /* instead: the names, apart by spaces, of our own variables to pass on */
    const char *directory; /* NULL for the caller's */
    bool has_own_group;    /* which keeps the terminal's signals away from it */
    bool has_own_session;  /* the same, and it has no controlling terminal */
    const int *more_fds;   /* for spawn_capture(): up to two, from 3 on, and then -1 */
};

/* The program gets `fds` as its descriptors from 0 up, and no others. Returns its process id. */
pid_t spawn_start(const struct spawn *spawn, const int *fds, size_t fd_count) MUST_CHECK;

enum spawn_errors {
    SPAWN_ERRORS_DROPPED,
    SPAWN_ERRORS_CAPTURED,
};

/* Runs the program with no input, appends what it prints to `output`, and returns its wait status.
 * It is killed after `timeout_ms` (-ETIMEDOUT) or past the buffer's maximum (-EFBIG). */
int spawn_capture(const struct spawn *spawn, enum spawn_errors errors, int timeout_ms,
                  struct buffer *output) MUST_CHECK;

/* "exited with status 3" or "was killed by signal 9", on the heap. */
char *spawn_describe_end(int wait_status) MUST_CHECK;
