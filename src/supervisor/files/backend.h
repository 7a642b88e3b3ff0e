/* What a back end does for the mediator where no namespace has the kernel do it.
 *
 * With namespaces every member is zero. Paths are then looked up in the view's mounts, descriptors
 * are copied with pidfd_getfd, and calls that cannot be performed for the caller continue. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

struct caller;
struct mediator;
struct mediator_setup;
struct operation;
struct target;

struct mediator_backend {
    /* The kernel enforces nothing of the view, so only an exit and an exec ever continue. */
    bool performs_all;
    int (*attach)(struct mediator *mediator, const struct mediator_setup *setup);
    void (*detach)(struct mediator *mediator);

    /* Opens a canonical path of the view, following no link. The root may be "". */
    int (*open)(const struct mediator *mediator, const char *path, int flags);
    /* Turns the kernel's name for a file into the view's. */
    void (*name)(const struct mediator *mediator, char path[PATH_MAX]);
    /* Learns that `fd` was opened from the target, and may still refuse it. */
    int (*note_opened)(const struct mediator *mediator, const struct target *target, int fd);
    /* Gives what was just made in `parent` the mode that the caller's umask would have. `made` is
     * its descriptor, or -1 for the target's entry. */
    int (*apply_umask)(const struct operation *operation, int parent, int made, mode_t mode);

    /* As caller_descriptor() and caller_file(). */
    int (*copy_descriptor)(struct caller *caller, int number);
    int (*find_file)(const struct caller *caller, int number, int *ret_flags);
    /* These three take the listener's place once the caller has an errand. */
    bool (*is_waiting)(const struct caller *caller);
    int (*add_fd)(struct caller *caller, int fd, bool closes_on_exec);
    void (*answer)(struct caller *caller, int64_t result);

    /* The acts of an O_PATH open, whose flags are its arguments, and of chdir. */
    int (*give_path)(struct operation *operation);
    int (*enter)(struct operation *operation);
    /* Notes a file of this exec that may run, or in whose place the stand-in is to. */
    void (*let_run)(struct caller *caller, const struct target *target, bool is_stand_in);
    int (*exec)(struct caller *caller, struct target *program);

    /* The act of a bind to a path, with the socket's number as its arguments. */
    int (*bind_file)(struct operation *operation);
    /* For any other address; `connect` only in a network of the box's. */
    int (*bind)(struct caller *caller, int socket, const struct sockaddr *address, socklen_t len);
    int (*connect)(struct caller *caller, int socket, const struct sockaddr *address,
                   socklen_t len);
    /* Answers the calls that only this back end traps. False for any other. */
    bool (*handle)(struct caller *caller, int64_t *ret_result);
};
