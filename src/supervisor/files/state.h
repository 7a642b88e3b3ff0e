/* What the files of the mediator share.
 *
 * A call goes through four steps. dispatch.c names its arguments. target.c turns a path into its
 * canonical text and a descriptor of the object there. judge.c checks that text against the view
 * and the policy. Then the call is performed on that descriptor, never on the caller's path again.
 *
 * The caller's memory and descriptor table can change at any moment, so each is read once. The
 * kernel is told to continue a call only where it would refuse any harmful replacement. */
#pragma once

#include <linux/seccomp.h>
#include <pthread.h>

#include "supervisor/files/mediator.h"

struct workers;
struct denials;

struct mediator {
    const struct mediator_rules *rules;
    const struct view *view;
    struct mediator_hooks hooks; /* zeroed outside the shell */
    bool shares_host_network;
    char *traceparent;
    struct strings search_path;
    int listener;
    int root; /* where paths are looked up */
    /* The workload's own root. In an environment `root` is a copy in which any file can run, so a
     * directory is handed over only from here. Elsewhere the two are the same. */
    int live_root;
    int uncovered_root;
    struct workers *workers;
    struct denials *denials;
};

static inline bool serves_commands(const struct mediator *mediator)
{
    return profile_runs_commands(mediator->view->profile);
}

static inline bool serves_environment(const struct mediator *mediator)
{
    return mediator->view->profile == PROFILE_ENVIRONMENT;
}

/* A permitted request whose outcome some rule observes. */
struct permit {
    enum fs_operation operation;
    char *path;
};

/* What a thread of the mediator keeps from one call to the next. */
struct caller_cache {
    pid_t thread;
    int pidfd;
};

struct caller {
    struct mediator *mediator;
    struct caller_cache *cache;
    struct seccomp_notif notification;

    bool holds_names; /* see names.h */
    struct permit *permits;
    size_t permit_count;
    char *denial; /* printed once nothing is locked */

    /* The answer, if it is not the handler's result. */
    bool continues;
    int opened; /* becomes the caller's new descriptor */
    bool opened_closes_on_exec;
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
