/* The supervisor's handle on sandboxes.
 *
 * Sandboxes are made by the launcher, a small process with no threads and no secrets that holds the
 * box's user namespace. Each has a PID 1, which builds the view and then runs one program. A PID 1
 * ends everything in its sandbox when its socket closes, and the kernel does so if the launcher or
 * the supervisor dies. */
#pragma once

#include "lib/base/error.h"
#include "lib/view/view.h"
#include "lib/wire/launcher.h"
#include "lib/wire/program.h"

struct doorway;
struct launcher;

/* Returns at once. Call it from the thread that lives longest, while the process still has its
 * capabilities: root needs CAP_SETFCAP to map itself into a user namespace. */
int launcher_start(struct launcher **ret, struct error *err) MUST_CHECK;

struct backend_choice {
    const char *name;       /* one of the BACKEND_ names */
    const char *shortfalls; /* in a few words; NULL if it has none */
    char *reason;
    bool is_fallback;
};

/* Which back end the launcher has chosen. It lasts as long as the launcher. */
int launcher_wait_choice(struct launcher *launcher, const struct backend_choice **ret,
                         struct error *err) MUST_CHECK;
/* Tells the user of a back end that has shortfalls. Call it once the launcher is ready. */
void launcher_disclose(const struct launcher *launcher);
/* Fails if the kernel lacks something that a sandbox needs. Call it before anything below. The
 * launcher may keep files in canonical `directory`, which no view shows. */
int launcher_wait_ready(struct launcher *launcher, const char *directory, struct error *err)
    MUST_CHECK;
/* Becomes readable if the launcher dies. */
int launcher_fd(const struct launcher *launcher);
/* Waits for every sandbox to be gone. Accepts NULL. */
void launcher_stop(struct launcher *launcher);
/* Lets it begin to end, so that launcher_stop() has less to wait for. Accepts NULL. */
void launcher_dismiss(struct launcher *launcher);

/* The Landlock features that Box uses: the kernel's, or fewer if BOX_LANDLOCK_ABI asks. */
int sandbox_landlock_abi(void);
/* Whether Yama keeps the mediator from reading the arguments of any call. */
bool sandbox_memory_is_closed(void);

/* A network with only loopback. */
struct network {
    int pending;                          /* while it is being made */
    int namespace;                        /* or what stands for one */
    int listeners[NETWORK_LISTENERS_MAX]; /* on 127.0.0.1, one for each port asked for */
    struct doorway *doorway;              /* for its sandboxes' mediators; borrowed */
};
#define NETWORK_NONE ((struct network){ -1, -1, { -1, -1, -1, -1 }, NULL })

int network_request(struct launcher *launcher, const uint16_t *ports, size_t port_count,
                    struct network *network, struct error *err) MUST_CHECK;
int network_wait_ready(struct network *network, struct error *err) MUST_CHECK;
void network_done(struct network *network);
/* Returns a non-blocking connection to `port` on the loopback of a namespace, or a negative errno.
 */
int network_connect(struct launcher *launcher, int namespace, uint16_t port) MUST_CHECK;

struct sandbox;

struct sandbox_plan {
    const struct view *view;
    const struct network *network; /* NULL for the host's */
    unsigned untrapped;            /* of enum untrapped_calls */
    const char *directory;         /* the program's, entered with no decision; NULL for the shell */
    bool is_repeated; /* the same plan is likely to come again, so a spare is built for it */
};

/* Returns while the view is still being built. */
int sandbox_new(struct launcher *launcher, const struct sandbox_plan *plan, struct sandbox **ret,
                struct error *err) MUST_CHECK;

/* For a PROFILE_ENVIRONMENT, which runs no program itself. Call it once, before the next. */
int sandbox_wait_ready(struct sandbox *environment, struct error *err) MUST_CHECK;
/* Makes a command in `environment`, from any thread. It is handled like any sandbox, but has ended
 * when its first process has, and to kill it before that kills its session. */
int sandbox_new_command(struct sandbox *environment, unsigned untrapped, struct sandbox **ret,
                        struct error *err) MUST_CHECK;

/* What a mediator needs. Every sandbox has one. The caller owns each descriptor. */
struct confinement {
    int root;           /* O_PATH of the view's root */
    int listener;       /* from seccomp */
    int uncovered_root; /* a copy of the view that no stand-in will cover; -1 but for a shell */
    const struct mediator_backend *backend; /* NULL for namespaces */
    pid_t pid1;                             /* or the keeper; as the sandbox sees it */
};

/* Returns before the program's exec. A failure after that is an event. */
int sandbox_start(struct sandbox *sandbox, const struct program *program, struct confinement *ret,
                  struct error *err) MUST_CHECK;
/* If its plan is repeated, starts to build the next sandbox like it. */
void sandbox_build_spare(struct sandbox *sandbox);

struct sandbox_event {
    bool has_ended; /* with everything else in the sandbox; otherwise it has stopped */
    int value;      /* the wait status, or the stop signal */
};

/* Readable when sandbox_next_event() would not block. */
int sandbox_fd(const struct sandbox *sandbox);
int sandbox_next_event(struct sandbox *sandbox, struct sandbox_event *ret, struct error *err)
    MUST_CHECK;

/* These may be called from any thread, and do nothing once the sandbox has ended. */
void sandbox_signal(struct sandbox *sandbox, int signal_number);
void sandbox_terminate(struct sandbox *sandbox);
void sandbox_give_terminal(struct sandbox *sandbox, int terminal);
/* For a back end's own orders. `fd` may be -1. */
void sandbox_tell_keeper(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                         int fd);
/* Sees that an exec of the file at `path` can land on the shim. */
int sandbox_cover(struct sandbox *sandbox, const char *path) MUST_CHECK;
/* Mounts `file`, a descriptor from an environment's live view, over itself without noexec. */
int sandbox_let_run(struct sandbox *command, int file) MUST_CHECK;
/* Has PID 1 write to a process, which it knows as `inner_process`. Its paths must be mediated.
 */
int sandbox_write_memory(struct sandbox *sandbox, int pidfd, pid_t inner_process, uint64_t address,
                         struct slice bytes) MUST_CHECK;

/* Kills whatever still runs, and waits for that. */
void sandbox_kill(struct sandbox *sandbox);
/* Kills it first. Accepts NULL. */
void sandbox_free(struct sandbox *sandbox);

/* A wait status as a shell reports it. */
int sandbox_exit_status(int wait_status);
