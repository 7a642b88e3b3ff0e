/* The mediator answers the system calls that one sandbox's seccomp filter hands to the supervisor.
 * It resolves each path once, checks it against the view, asks the policy where the view says so,
 * and performs the call on the object that it judged. */
#pragma once

#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "lib/base/file.h"
#include "lib/view/view.h"
#include "supervisor/decide/enforcer.h"
#include "supervisor/files/backend.h"
#include "supervisor/sandbox/sandbox.h"

struct egress_command;

/* What holds for every sandbox of a run. It outlives the mediators and never changes. */
struct mediator_rules {
    struct enforcer *enforcer;
    struct project_watch *project;
    struct journal *journal; /* or NULL */
    const char *operator_home;
    const char *workspace; /* it and its ancestors can be stat-ed and entered with no permit */

    /* The reachable-paths check. */
    const char *box_dir;
    struct strings authority_paths;          /* box.toml and the policy */
    struct file_identity authority_files[2]; /* side by side */
    struct strings secret_paths;             /* the files that aws:// routes read */

    /* Every table's `deny` entries: moving one, or an ancestor, would uncover it later. */
    struct strings pinned_paths;
    /* Each toolchain and the links to it. The next run would read what took their place. */
    struct strings toolchain_paths;

    /* A host path at which the view shows this file has a stand-in mounted over it. Every call but
     * exec must see the host's file there. */
    struct file_identity stand_in;

    struct seen_paths *absences; /* the paths outside a view that the run has recorded */
};

/* The thread whose call is being answered. Valid only during a hook. */
struct caller;

/* Reads a NULL-terminated vector of strings, as execve takes, within the kernel's own limits. */
int caller_read_strings(struct caller *caller, uint64_t address, struct strings *ret) MUST_CHECK;
/* The text of "cwd" or "exe", as a path of the view. */
int caller_link(const struct caller *caller, const char *name, char text[PATH_MAX]) MUST_CHECK;
/* Returns the new descriptor's number. With `is_answer`, that is also the call's result. */
int caller_add_fd(const struct caller *caller, int fd, bool closes_on_exec, bool is_answer)
    MUST_CHECK;
/* The caller's process (not thread) id, as the supervisor sees it. */
pid_t caller_process(struct caller *caller);
/* Writes `line` and a newline to the caller's stderr. A full pipe stalls no other caller. */
void caller_print(struct caller *caller, const char *line);
/* Sleeps, while another thread answers the other callers. */
void caller_pause(struct caller *caller, unsigned duration_us);
/* As enforcer_decide(). A wait for the approver holds up no other caller, and ends with this one.
 */
enum verdict caller_decide(struct caller *caller, const struct question *question,
                           struct buffer *denial) MUST_CHECK;

/* An execve or execveat of an executable regular file that exists. */
struct exec_call {
    const char *typed_path;
    const char *path; /* canonical */
    const struct region *region;
    int file; /* O_PATH; the host's file, even where a stand-in covers it */
    bool is_covered_by_stand_in;
    bool is_by_descriptor;
    const struct strings *argv;
};

enum exec_course {
    EXEC_CONTINUES = 0,
    EXEC_LANDS_ON_STAND_IN,
};

/* The shell's part. Hooks run on the mediator's threads, perhaps several at once. */
struct mediator_hooks {
    void *context;
    /* Returns an exec_course, or a negative errno. */
    int (*exec)(void *context, struct caller *caller, const struct exec_call *call);
    /* A SHELL_CALL_OPTION prctl (lib/wire/shell_call.h); returns its result. */
    int64_t (*call)(void *context, struct caller *caller, uint64_t verb, uint64_t argument);
    /* The process is about to exit with `status`. */
    void (*exit)(void *context, struct caller *caller, int status);
    /* The name that a denial gives to the program at canonical `path`; NULL for its last name. */
    const char *(*program_name)(void *context, const char *path);
};

struct mediator_setup {
    const struct mediator_rules *rules;
    struct confinement confinement; /* the mediator takes its descriptors */
    /* These two, and all that the plan points to, must outlive the mediator. */
    const struct sandbox_plan *plan;
    struct sandbox *sandbox;
    /* What a program that starts a session is given, or NULL. */
    const struct inheritance *inheritance;
    const struct egress_command *command; /* optional; borrowed */
    const char *traceparent;              /* optional */
    const char *search_path;              /* the shell's PATH, where lookups need no permit */
    struct mediator_hooks hooks;          /* zeroed outside the shell */
};

struct mediator;

/* Sets *ret, and then starts answering on threads of its own. The supervisor has already given up
 * its capabilities. */
int mediator_start(const struct mediator_setup *setup, struct mediator **ret, struct error *err)
    MUST_CHECK;

/* Resolves `path` from the view's root, following every link, as an exec of it would. No decision
 * is raised. Gives its canonical heap path or NULL, and if asked for, an O_PATH as in `exec_call`.
 */
char *mediator_resolve(struct mediator *mediator, const char *path, int *ret_file) MUST_CHECK;

/* Waits until all the processes that it answers have gone. Short of descriptors, it does not. */
void mediator_wait_for_processes(const struct mediator *mediator);

/* Call once the sandbox is dead. Interrupts calls still being performed. Accepts NULL. */
void mediator_free(struct mediator *mediator);
