/* What a call's path or descriptor refers to. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/wire/examiner.h"
#include "supervisor/files/state.h"

/* A path as a system call takes it. */
struct path_argument {
    int dir;
    uint64_t address;
    int flags;          /* AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH count */
    bool is_descriptor; /* `dir` itself, as in fchmod */
    bool is_entry;      /* the call makes or removes the name, so not even `link/` is followed */
    bool creates;       /* an open that may, for which the same holds of `link/` alone */
    int listing_flags;  /* if not 0, a directory at the end may be opened with these at once */
};

struct target {
    char typed[PATH_MAX];
    /* Canonical. Empty for an open file that has no name in the view: a pipe, a deleted file. */
    char path[PATH_MAX];
    const struct region *region;

    int fd; /* usually O_PATH; or the negative errno that says why nothing is there */
    struct stat status;
    bool is_listing; /* `fd` has the `listing_flags`, and is on the workload's own mount */
    bool is_covered; /* the view shows a stand-in here, and `fd` is the real file */

    int open_file; /* if it was reached through a descriptor: a copy of that, */
    unsigned held; /* which has this ACCESS_READ and ACCESS_WRITE */

    /* Set by entry_open(). The name keeps the slash that was typed, which the kernel checks. */
    int parent;
    char entry_name[NAME_MAX + sizeof("/")];

    enum role link_role; /* that the links which led here give it */

    bool is_moving; /* the source of a rename */
    bool ends_in_slash;
    size_t final_dots; /* 1 or 2 if the last name is "." or ".." */
    bool is_dead_end;  /* the typed path goes on past what is missing, or past a loop of links */
};

#define TARGET_INIT                                  \
    {                                                \
        .fd = -ENOENT, .open_file = -1, .parent = -1 \
    }
void target_done(struct target *target);
#define AUTO_TARGET AUTO(target_done)

/* These succeed even if nothing is there, so that the path can be judged before the caller learns
 * that. They take the lock of names.h. */
int target_find(struct caller *caller, struct path_argument argument, struct target *target)
    MUST_CHECK;
/* The same, once target->typed holds the path. */
int target_find_typed(struct caller *caller, struct path_argument argument, struct target *target)
    MUST_CHECK;
/* For a path that the kernel will look up by itself, as an interpreter's. Lets go of the lock. */
int target_find_program(struct caller *caller, const char *path, struct target *target) MUST_CHECK;
/* Takes no lock, and follows no link that belongs to a process. */
int target_find_from_root(const struct mediator *mediator, const char *path, struct target *target)
    MUST_CHECK;

/* Fills in target->typed, and returns 1 if the argument means its descriptor instead of a path. */
int target_read_typed(const struct caller *caller, struct path_argument argument,
                      struct target *target) MUST_CHECK;

/* The text of a target that is a symbolic link, as the caller would read it. */
int target_read_link(const struct caller *caller, const struct target *target, char text[PATH_MAX])
    MUST_CHECK;

static inline bool target_is(const struct target *target, mode_t type)
{
    return target->fd >= 0 && (target->status.st_mode & S_IFMT) == type;
}

static inline bool target_has_name(const struct target *target)
{
    return target->path[0] != '\0';
}

static inline bool target_is_in(const struct target *target, enum region_kind kind)
{
    return target->region && target->region->kind == kind;
}
