/* A view describes the file system of one sandbox: which paths exist, what the process may do
 * there, and what enforces it. The launcher builds mounts and Landlock rules from it, and the
 * mediator checks calls against it. Paths are absolute and canonical, and mean the same as on the
 * host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "lib/base/string_list.h"

enum access {
    ACCESS_STAT = 1 << 0,
    ACCESS_LIST = 1 << 1,
    ACCESS_READ = 1 << 2,
    ACCESS_WRITE = 1 << 3,
    ACCESS_EXEC = 1 << 4,
    ACCESS_CONNECT = 1 << 5, /* to a named Unix socket */
};

enum region_kind {
    REGION_HOST,      /* the host's file or tree at the same path; inherits from enclosing ones */
    REGION_DENIED,    /* covered, apart from the regions beneath it that survive a deny */
    REGION_BORROWED,  /* the host file `source`, shown here: an alias, a device */
    REGION_TEXT,      /* a made-up file that holds `source` */
    REGION_LINK,      /* a made-up symbolic link to `source` */
    REGION_EMPTY,     /* a made-up read-only directory that holds only the regions beneath it */
    REGION_SCRATCH,   /* a private writable tree of this sandbox */
    REGION_SHARED,    /* the run's private writable tree named `source` */
    REGION_PROC,      /* the sandbox's own /proc */
    REGION_TERMINALS, /* the sandbox's own /dev/pts; with any `source`, the run's */
};

struct region {
    char *path;
    enum region_kind kind;
    char *source;
    bool is_directory;
    /* The file that was examined, where that is why it is shown. Zero takes what is there. */
    dev_t device;
    ino_t inode;
    unsigned access; /* what the process may do, inherited access included */
    bool decided;    /* each operation also needs a permit */
    /* What the kernel alone lets through here. A REGION_HOST is mounted writable if this holds
     * ACCESS_WRITE; a private tree always is. Set by view_finish(). */
    unsigned floor;

    bool is_granted;      /* by a list or as a reachable tree; inherits only from others that are */
    bool follows_name;    /* a single file, whose mount would stay with one that is replaced */
    bool stays_read_only; /* inherits no write access */
    bool survives_deny;   /* Box's own files and the process's program */
    bool is_fallback;     /* gives way to a host region at or above its path */
    /* Made up, where another sandbox has host files. It can pass this one a descriptor of them, and
     * Landlock would let this one's rights over the enclosing tree pass down to that. */
    bool conceals;
};

/* What a sandbox is for. The launcher and the mediator both follow it. */
enum sandbox_profile {
    PROFILE_PROGRAM, /* the agent, a tool or a stdio server */
    PROFILE_SHELL,   /* one command, whose execs and builtins are decided */
    /* The same for all the commands of a run, with any program. Each command has a filter and a
     * mediator of its own, and they share the rest. */
    PROFILE_ENVIRONMENT,
};

static inline bool profile_runs_commands(enum sandbox_profile profile)
{
    return profile != PROFILE_PROGRAM;
}

struct view {
    struct region *regions; /* sorted, so that a region follows those that enclose it */
    size_t count;
    enum sandbox_profile profile;

    /* The rest is set by view_finish(). */
    bool mediates_paths;
    bool mediates_connect;
    /* The kernel alone refuses every open that `access` or `decided` would stop, so a raced
     * CONTINUE gains nothing. */
    bool floor_holds_opens;

    /* Set afterwards, for a process with a terminal that the kernel would not give as /dev/tty. */
    bool mediates_terminal;
};

/* What the running kernel's Landlock can do. */
enum {
    LANDLOCK_ABI_REFER = 2, /* Linux 5.19: the least that Box needs */
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_SCOPE = 6,
    LANDLOCK_ABI_UNIX = 9,
};

/* Copies the region's strings. Regions may come in any order, and several may share a path. */
void view_add(struct view *view, struct region region);
/* Adds a directory that can be entered, and has `access` too. */
void view_add_tree(struct view *view, const char *path, enum region_kind kind, unsigned access);
void view_add_all(struct view *view, const struct view *other);
/* Sorts and merges the regions, and works out how each is enforced. */
void view_finish(struct view *view, int landlock_abi);

void view_done(struct view *view);
#define AUTO_VIEW AUTO(view_done)

static inline bool region_is_private_tree(const struct region *region)
{
    return region->kind == REGION_SCRATCH || region->kind == REGION_SHARED;
}

/* Orders paths so that everything beneath a directory follows it directly. */
int view_compare_paths(const char *a, const char *b);

/* The innermost region at or above `path`. NULL means one of the bare directories that only lead
 * to regions: they can be entered and stat-ed, and nothing else. Logarithmic in the view's size. */
const struct region *view_find(const struct view *view, const char *path);

/* Whether any region lies strictly beneath `path`. */
bool view_has_region_beneath(const struct view *view, const char *path);
