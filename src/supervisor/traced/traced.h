/* What the files of the traced back end share. Its functions are those of files/backend.h.
 *
 * Nothing lies beneath these checks: the mediator opens the host's own files, and in /proc it could
 * open its own memory. */
#pragma once

#include "lib/view/layout.h"
#include "supervisor/files/calls.h"

enum {
    REDIRECTIONS_MAX = 1024, /* that the shim has yet to ask about; then the oldest goes */
    LAUNCH_FILES_MAX = 8,    /* a chain of scripts, a program and its loader */
};

struct redirection {
    pid_t process;
    char *path, *typed_path;
};

/* Guards this folder's tables: of redirections, of terminals and of sockets' names. */
extern pthread_mutex_t traced_lock;

/* Of one mediator. */
struct backend_state {
    struct view_layout layout;
    pid_t keeper;
    int network; /* borrowed; -1 for the host's */
    struct redirection *redirections;
    size_t redirection_count;
};

/* Of one exec: what the hooks have let run. */
struct launch_notes {
    struct file_identity runnable[LAUNCH_FILES_MAX];
    size_t count;
    struct file_identity stand_in;
};

/* paths.c */
int traced_open(const struct mediator *mediator, const char *path, int flags);
void traced_name(const struct mediator *mediator, char path[PATH_MAX]);
int traced_find_file(const struct caller *caller, int number, int *ret_flags);
int traced_apply_umask(const struct operation *operation, int parent, int made, mode_t mode);
int traced_is_canonical(const struct caller *caller, uint64_t address);
int traced_getcwd(struct caller *caller, uint64_t result, size_t size);

/* terminals.c */
int traced_open_terminal(const struct mediator *mediator, const char *name);
int traced_open_peer(struct caller *caller, int master, int flags);
int traced_note_opened(const struct mediator *mediator, const struct target *target, int fd);

/* errands.c */
int traced_copy_descriptor(struct caller *caller, int number);
bool traced_is_waiting(const struct caller *caller);
int traced_add_fd(struct caller *caller, int fd, bool closes_on_exec);
void traced_answer(struct caller *caller, int64_t result);
int traced_give_path(struct operation *operation);
int traced_enter(struct operation *operation);
/* Has the caller make a system call. -ESRCH if it has gone, or runs a new program. */
int64_t errand_call(struct caller *caller, long number, const uint64_t arguments[6]);
/* The address of `len` bytes that the caller does not use, or a negative errno. */
int64_t errand_find_room(struct caller *caller, size_t len);
/* Tells the keeper what the caller's next exec must come to. */
int errand_expect_exec(const struct caller *caller, const struct stat *program, const char *loader)
    MUST_CHECK;

/* launch.c */
void traced_let_run(struct caller *caller, const struct target *target, bool is_stand_in);
int traced_exec(struct caller *caller, struct target *program);
int traced_tell_meant_exec(struct caller *caller, uint64_t result);
void redirections_done(struct backend_state *state);

/* sockets.c */
int traced_bind_file(struct operation *operation);
int traced_bind(struct caller *caller, int socket, const struct sockaddr *address, socklen_t len);
int traced_connect(struct caller *caller, int socket, const struct sockaddr *address,
                   socklen_t len);
int traced_socket(struct caller *caller, int family, int type, int protocol);
int traced_listen(struct caller *caller, int socket, int backlog);
int traced_accept(struct caller *caller, int socket, uint64_t address, uint64_t len, int flags);
int traced_tell_name(struct caller *caller, int socket, bool of_peer, uint64_t address,
                     uint64_t len);
int traced_tell_option(struct caller *caller, int socket, int level, int option, uint64_t value,
                       uint64_t len);
