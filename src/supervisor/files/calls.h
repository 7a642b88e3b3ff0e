/* The handlers. Each returns what its system call should: a result or a negative errno. An argument
 * of type uint64_t is an address in the caller. */
#pragma once

#include "supervisor/files/operation.h"

/* open.c */
int call_open(struct caller *caller, struct path_argument path, int flags, mode_t mode);
/* Gives the caller a copy of `fd` as the result of its open. A negative `fd` is returned as it is.
 */
int open_give(struct caller *caller, int fd, int flags) MUST_CHECK;
/* Opens the target's object, and waits, with no lock held, for a FIFO's other end or a lease. */
int reopen_target(struct caller *caller, const struct target *target, int flags) MUST_CHECK;

/* async.c */
int call_fcntl(struct caller *caller, int fd, int command, int value);
int call_set_async(struct caller *caller, int fd, uint64_t is_on);

/* inspect.c */
int call_stat(struct caller *caller, struct path_argument path, uint64_t result);
int call_statx(struct caller *caller, struct path_argument path, unsigned mask, uint64_t result);
int call_statfs(struct caller *caller, struct path_argument path, uint64_t result);
int call_access(struct caller *caller, struct path_argument path, int mode);
int call_readlink(struct caller *caller, struct path_argument path, uint64_t result, int size);
int call_chdir(struct caller *caller, struct path_argument path);
int call_watch(struct caller *caller, int inotify, uint64_t path, uint32_t mask);
/* Finds what a call will learn about. `inspect` is the operation's act. */
int inspect_file(struct caller *caller, struct path_argument path, enum fs_operation kind,
                 int (*inspect)(struct operation *operation), const void *arguments) MUST_CHECK;

/* change.c */
enum time_format {
    TIME_SECONDS,
    TIME_MICROSECONDS,
    TIME_NANOSECONDS
};
int call_chmod(struct caller *caller, struct path_argument path, mode_t mode);
int call_chown(struct caller *caller, struct path_argument path, uid_t owner, gid_t group);
int call_set_times(struct caller *caller, struct path_argument path, uint64_t times,
                   enum time_format format);
int call_truncate(struct caller *caller, struct path_argument path, off_t len);
/* Finds what a call will change. `change` is the operation's act, and the target's descriptor is
 * one that can change it. */
int change_file(struct caller *caller, struct path_argument path, enum fs_operation kind,
                int (*change)(struct operation *operation), const void *arguments) MUST_CHECK;

/* attributes.c */
int call_get_attribute(struct caller *caller, struct path_argument path, uint64_t name,
                       uint64_t value, size_t size);
int call_list_attributes(struct caller *caller, struct path_argument path, uint64_t list,
                         size_t size);
int call_set_attribute(struct caller *caller, struct path_argument path, uint64_t name,
                       uint64_t value, size_t size, int flags);
int call_remove_attribute(struct caller *caller, struct path_argument path, uint64_t name);

/* entries.c */
int call_mkdir(struct caller *caller, struct path_argument path, mode_t mode);
int call_mknod(struct caller *caller, struct path_argument path, mode_t mode);
int call_symlink(struct caller *caller, uint64_t text, struct path_argument path);
int call_remove(struct caller *caller, struct path_argument path, int flags);

/* rename.c */
int call_rename(struct caller *caller, struct path_argument from, struct path_argument to,
                unsigned flags);
int call_link(struct caller *caller, struct path_argument from, struct path_argument to);

/* sockets.c */
int call_bind(struct caller *caller, int socket, uint64_t address, int len);
/* Stores as much as there is room for. An address tells its whole length all the same. */
int socket_give_bytes(const struct caller *caller, const void *bytes, socklen_t len, bool tells_all,
                      uint64_t address, uint64_t len_address) MUST_CHECK;
int call_getpeername(struct caller *caller, int socket, uint64_t address, uint64_t len);
int call_connect(struct caller *caller, int socket, uint64_t address, int len);

/* exec.c */
int call_exec(struct caller *caller, struct path_argument path, uint64_t argv);
