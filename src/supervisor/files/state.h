/* What the files of the mediator share.
 *
 * dispatch.c names a call's arguments and picks its handler. With target.c, the handler turns each
 * path into its canonical text and a descriptor of the object there. operation.c has that text
 * judged, and then acts on that descriptor, never on the caller's path again.
 *
 * The caller's memory and descriptor table can change at any moment, so each is read once. The
 * kernel is told to continue a call only where it would refuse any harmful replacement.
 *
 * The lock of names.h is taken first. Those of the workers and the denials are taken last. */
#pragma once

#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "supervisor/files/mediator.h"
#include "supervisor/records/seen_paths.h"

struct permit;
struct workers;

enum {
    HELD_BACK_MAX = 100
};

struct denials {
    struct seen_paths told;
    char *held_back[HELD_BACK_MAX];
    atomic_size_t held_back_count; /* of those past the limit too */
};

struct mediator {
    const struct mediator_rules *rules;
    const struct view *view;
    struct mediator_hooks hooks; /* zeroed outside the shell */
    struct mediator_backend backend;
    struct backend_state *backend_state;
    bool shares_host_network;
    struct doorway *doorway;
    const struct egress_command *command;
    char *traceparent;
    _Atomic uint64_t read_count; /* see struct record_details */
    struct strings search_path;
    int listener;
    int root; /* where paths are looked up */
    /* The workload's own root. In an environment `root` is a copy in which any file can run, so a
     * directory is handed over only from here. Elsewhere the two are the same. */
    int live_root;
    int uncovered_root;
    int terminal;       /* O_PATH, or negative; see terminal.h */
    atomic_int session; /* of the first caller, if there is that terminal */
    struct sandbox *sandbox;
    atomic_uint exec_count;
    struct workers *workers;
    struct denials denials;
};

static inline bool serves_commands(const struct mediator *mediator)
{
    return profile_runs_commands(mediator->view->profile);
}

static inline bool serves_environment(const struct mediator *mediator)
{
    return mediator->view->profile == PROFILE_ENVIRONMENT;
}

static inline bool mediates_paths(const struct mediator *mediator)
{
    return mediator->view->mediates_paths || mediator->backend.performs_all;
}

/* What a thread of the mediator keeps from one call to the next. */
struct caller_cache {
    pid_t thread;
    int pidfd;
    int memory;          /* /proc/<thread>/mem */
    unsigned exec_count; /* the mediator's, when that was opened */
    pid_t status_thread;
    int status; /* /proc/<status_thread>/status */
};
#define CALLER_CACHE_INIT                       \
    {                                           \
        .pidfd = -1, .memory = -1, .status = -1 \
    }

struct caller {
    struct mediator *mediator;
    struct caller_cache *cache;
    struct seccomp_notif notification;

    bool holds_names; /* see names.h */
    char *denial;     /* printed once nothing is locked */

    /* See permits.h. The first `earlier_permit_count` come from earlier attempts at this call. */
    struct permit *permits;
    size_t permit_count, earlier_permit_count, next_permit;
    bool has_waited;      /* in this attempt, */
    bool has_ever_waited; /* or in an earlier one */

    /* The back end's. A caller with an errand has left its notification, and its keeper holds it.
     */
    struct held_caller *errand;
    struct launch_notes *launch_notes; /* on the heap */

    /* The answer, if it is not the handler's result. */
    bool continues;
    bool is_answered;
};

/* A handler returns this when the file system changed under it, and is then called again. */
#define CHANGED_MEANWHILE (-ESTALE)

static inline pid_t caller_thread(const struct caller *caller)
{
    return (pid_t)caller->notification.pid;
}

/* Leaves the call to the kernel, which reads its arguments afresh. */
static inline int caller_continue(struct caller *caller)
{
    caller->continues = true;
    return 0;
}

/* dispatch.c: handles and answers the call in caller->notification. */
void dispatch(struct caller *caller);
