/* The memory, descriptors and state of the thread whose call is being answered. */
#pragma once

#include <limits.h>

#include "supervisor/files/state.h"

void caller_cache_done(struct caller_cache *cache);

/* False once the thread has gone. Its id may then be another's, so ask after reading and before
 * acting on what was read. */
bool caller_is_waiting(const struct caller *caller);

int caller_read(const struct caller *caller, uint64_t address, void *bytes, size_t len) MUST_CHECK;
/* Returns the length; -ENAMETOOLONG if it does not fit in `size` bytes with its NUL. */
int caller_read_string(const struct caller *caller, uint64_t address, char *text, size_t size)
    MUST_CHECK;
/* It never reaches a process outside the sandbox that has come to have the caller's id. */
int caller_write(const struct caller *caller, uint64_t address, const void *bytes, size_t len)
    MUST_CHECK;

/* A copy of the caller's descriptor. */
int caller_descriptor(const struct caller *caller, int number) MUST_CHECK;
/* A descriptor of the same file, perhaps O_PATH, which can be cheaper to get. *ret_flags, if asked
 * for, are those of the caller's. */
int caller_file(const struct caller *caller, int number, int *ret_flags) MUST_CHECK;
int caller_open_working_directory(const struct caller *caller) MUST_CHECK;

struct caller_status {
    pid_t process;
    pid_t inner_process, inner_thread; /* as the sandbox sees them */
    bool has_signal;                   /* pending for this very thread, and not blocked */
    bool process_has_signal;           /* pending for the process, and not blocked by this thread */
    bool is_only_thread;
    bool is_doomed; /* one of those will end it, as soon as a tracer lets that signal through */
};
int caller_status(const struct caller *caller, struct caller_status *ret) MUST_CHECK;

/* The device number of its controlling terminal, or -ENXIO. */
int caller_terminal(const struct caller *caller, dev_t *ret) MUST_CHECK;

int caller_umask(const struct caller *caller) MUST_CHECK;
/* Gives this thread, and no other, the caller's umask. Its working directory is its own too.
 * Returns the umask to go back to. */
int caller_lend_umask(const struct caller *caller) MUST_CHECK;
