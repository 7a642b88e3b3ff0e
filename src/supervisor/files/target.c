/* The kernel is only ever asked for a path with no "..", from the view's root, and told to follow
 * no link. Whatever it finds is therefore at exactly that text, which is what gets judged. Links
 * and ".." are worked into the text here. */
#include "supervisor/files/target.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/proc.h"
#include "supervisor/project/project.h"

enum {
    LINKS_MAX = 40,     /* as in the kernel */
    LOOKUPS_MAX = 4096, /* for one path */
    PENDING_BYTES_MAX = 3 * PATH_MAX,
};

struct walk {
    const struct mediator *mediator;
    const struct caller *caller; /* may be NULL */
    struct target *target;
    bool follows_last;
    bool is_entry;
    int listing_flags;
    size_t len;  /* of target->path, which is empty at the root */
    size_t next; /* what is left to walk is pending[next...]; link texts go in front of it */
    unsigned links, lookups;
    char pending[PENDING_BYTES_MAX];
};

enum lookup_progress {
    LOOKUP_ON = 0,
    LOOKUP_ARRIVED
};

void target_done(struct target *target)
{
    fd_close(&target->fd);
    fd_close(&target->open_file);
    fd_close(&target->parent);
}

static void set_object(struct target *target, int fd)
{
    fd_close(&target->fd);
    target->fd = fd;
    target->is_listing = false;
    if (fd >= 0 && fstat(fd, &target->status) < 0) {
        fd_close(&target->fd);
        target->fd = or_errno(-1);
    }
}

/* In a /proc of the host's, mounted somewhere in a granted tree, we could open our own memory. */
static bool is_host_proc_file(const struct target *target)
{
    struct statfs system;
    return target_is_in(target, REGION_HOST) && target->fd >= 0 && target->status.st_size == 0 &&
           major(target->status.st_dev) == 0 &&
           (fstatfs(target->fd, &system) < 0 || system.f_type == PROC_SUPER_MAGIC);
}

/* Editors save by rename, which leaves the view with the old file, or with whatever has its name.
 */
static void follow_replacement(struct target *target)
{
    if (!text_equal(target->path, target->region->path)) {
        set_object(target, -ENOTDIR);
        target->is_dead_end = true;
        return;
    }
    AUTO_CLOSE int fd = mounts_open_host(target->path);
    bool is_current = target->fd >= 0 && fd_is_file(fd, &target->status);
    if (!is_current)
        set_object(target, take_fd(&fd));
    if (is_current ? target_is(target, S_IFDIR) : target->fd >= 0 && !target_is(target, S_IFREG))
        set_object(target, -EACCES);
}

/* Completes a target whose path and object are known. */
static void settle(const struct mediator *mediator, struct target *target)
{
    target->region = view_find(mediator->view, target->path);
    if (target->region && target->region->follows_name && !target->is_dead_end)
        follow_replacement(target);
    if (mediator->uncovered_root >= 0 && serves_commands(mediator) && target->fd >= 0 &&
        identity_is(mediator->rules->stand_in, &target->status) &&
        (target_is_in(target, REGION_HOST) || target_is_in(target, REGION_SHARED))) {
        set_object(target, mounts_open_uncovered(mediator, target));
        target->is_covered = true;
    }
    if (is_host_proc_file(target))
        set_object(target, -EACCES);
    if (target->fd >= 0 && project_settle_draft(mediator->rules->project, &target->status))
        set_object(target, take_fd(&target->fd));
}

/* Whether the view has the target's open file at the path that the kernel remembers for it. */
static bool find_name(const struct mediator *mediator, struct target *target)
{
    struct stat open_file;
    int len = own_fd_describe(target->open_file, target->path);
    if (mounts_name_in_view(mediator, len, target->path) < 0 || target->path[0] != '/' ||
        fstat(target->open_file, &open_file) < 0)
        return false;
    set_object(target, mounts_open_in_view(mediator, target->path));
    bool is_shown = target->fd >= 0 && same_file(&target->status, &open_file);
    settle(mediator, target);
    /* Access to a stand-in is not access to the file beneath it. */
    if (is_shown && target->is_covered)
        target->held = 0;
    return target->fd >= 0 &&
           ((is_shown && target->is_covered) || same_file(&target->status, &open_file));
}

static bool is_removed_directory(const struct target *target)
{
    return target_is(target, S_IFDIR) && !target_has_name(target) && target->status.st_nlink == 0;
}

/* Makes the open file `fd` the target, under its name in the view if it has one. */
static int adopt(const struct mediator *mediator, struct target *target, int fd, unsigned held)
{
    if (fd < 0)
        return fd;
    /* Access to a draft is not access to its file. */
    int original = project_find_original(mediator->rules->project, fd);
    if (original >= 0) {
        close(fd);
        fd = original;
        held = 0;
    }
    target->open_file = fd;
    target->held = held;
    if (find_name(mediator, target))
        return 0;
    target->path[0] = '\0';
    target->region = NULL;
    target->is_covered = false;
    set_object(target, or_errno(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
    if (is_removed_directory(target))
        target->held = ACCESS_LIST; /* it has no entries to hide */
    return target->fd < 0 ? target->fd : 0;
}

static int adopt_descriptor(const struct caller *caller, struct target *target, int number,
                            bool accepts_path_only)
{
    /* Through a path the file can be opened anew, so there the flags must be beyond doubt. */
    int flags = 0;
    AUTO_CLOSE int fd =
        target->typed[0] ? caller_descriptor(caller, number) : caller_file(caller, number, &flags);
    if (fd < 0)
        return fd;
    flags = target->typed[0] ? fcntl(fd, F_GETFL) : flags;
    int mode = flags & O_ACCMODE;
    if ((flags & O_PATH) && !accepts_path_only)
        return -EBADF;
    unsigned held = (mode == O_RDONLY || mode == O_RDWR ? ACCESS_READ : 0) |
                    (mode == O_WRONLY || mode == O_RDWR ? ACCESS_WRITE : 0);
    return adopt(caller->mediator, target, take_fd(&fd), flags & O_PATH ? 0 : held);
}

static const char *rest_of(const struct walk *walk)
{
    return &walk->pending[walk->next];
}

static int put_in_front(struct walk *walk, const char *text)
{
    size_t len = strlen(text);
    if (len > walk->next)
        return -ENAMETOOLONG;
    walk->next -= len;
    memcpy(&walk->pending[walk->next], text, len);
    return 0;
}

static struct slice peek_name(const struct walk *walk, size_t *ret_end)
{
    const char *rest = rest_of(walk);
    size_t start = strspn(rest, "/"), len = strcspn(&rest[start], "/");
    *ret_end = walk->next + start + len;
    return slice_of(&rest[start], len);
}

static bool has_more_names(const struct walk *walk)
{
    size_t end;
    return peek_name(walk, &end).len > 0;
}

static void cut_path(struct walk *walk, size_t len)
{
    walk->len = len;
    walk->target->path[len] = '\0';
}

static void drop_last_name(struct walk *walk)
{
    const char *path = walk->target->path;
    cut_path(walk, walk->len ? walk->len - strlen(path_last_name(path)) - 1 : 0);
}

/* Moves at most `count` names to the path. It stops before "..", and before a final ".", both of
 * which need what precedes them to be a directory. */
static int take_names(struct walk *walk, size_t count)
{
    for (size_t end; count > 0;) {
        struct slice name = peek_name(walk, &end);
        if (name.len == 0 || slice_is(name, ".."))
            break;
        if (slice_is(name, ".")) {
            if (walk->pending[end + strspn(&walk->pending[end], "/")] == '\0')
                break;
        } else {
            if (name.len + 1 >= PATH_MAX - walk->len)
                return -ENAMETOOLONG;
            walk->target->path[walk->len] = '/';
            memcpy(&walk->target->path[walk->len + 1], name.ptr, name.len);
            cut_path(walk, walk->len + 1 + name.len);
            walk->target->final_dots = 0;
            count--;
        }
        walk->next = end;
    }
    return 0;
}

static int look_up(struct walk *walk)
{
    if (++walk->lookups > LOOKUPS_MAX)
        return -ELOOP;
    /* Unlike a file, which may be a FIFO or leased, a directory is not disturbed by an open. */
    if (walk->listing_flags && !has_more_names(walk)) {
        set_object(walk->target,
                   mounts_open_live(walk->mediator, walk->target->path, walk->listing_flags));
        walk->target->is_listing = walk->target->fd >= 0;
        if (walk->target->is_listing)
            return 0;
    }
    set_object(walk->target, mounts_open_in_view(walk->mediator, walk->target->path));
    /* A lack of descriptors or memory must not pass for a missing file. */
    int fd = walk->target->fd;
    bool is_about_path =
        fd == -ENOENT || fd == -ENOTDIR || fd == -EACCES || fd == -ELOOP || fd == -ENAMETOOLONG;
    return fd >= 0 || is_about_path ? 0 : fd;
}

/* Goes as far as the next link, "..", missing name or the end. */
static int advance(struct walk *walk)
{
    struct target *target = walk->target;
    size_t len = walk->len, next = walk->next;
    int r = take_names(walk, SIZE_MAX);
    if (r == 0)
        r = look_up(walk);
    if (r < 0 || target->fd != -ELOOP)
        return r;

    /* There is a link somewhere on the way. */
    size_t last = walk->next;
    cut_path(walk, len);
    walk->next = next;
    do {
        r = take_names(walk, 1);
        if (r == 0)
            r = look_up(walk);
    } while (r == 0 && target_is(target, S_IFDIR) && walk->next < last);
    if (r == 0 && !target_is(target, S_IFLNK) && (walk->next < last || target->fd == -ELOOP))
        return CHANGED_MEANWHILE;
    return r;
}

/* A directory that has been removed still has "." and "..". */
static int climb_removed_directories(struct walk *walk)
{
    struct target *target = walk->target;
    for (size_t end; is_removed_directory(target); walk->next = end) {
        struct slice name = peek_name(walk, &end);
        if (name.len == 0)
            return LOOKUP_ARRIVED;
        if (!slice_is(name, ".") && !slice_is(name, ".."))
            return -ENOENT;
        target->final_dots = name.len;
        if (slice_is(name, "."))
            continue;
        AUTO_CLOSE int child = take_fd(&target->open_file);
        int r = adopt(walk->mediator, target, or_errno(openat(child, "..", O_PATH | O_CLOEXEC)), 0);
        if (r < 0)
            return r;
    }
    return target_has_name(target) ? LOOKUP_ON : -ENOENT;
}

/* Goes on from an open file, such as the one that a link in /proc has led to. */
static int leave_open_file(struct walk *walk)
{
    struct target *target = walk->target;
    if (rest_of(walk)[0] == '\0')
        return LOOKUP_ARRIVED;
    int r = target_is(target, S_IFDIR) ? climb_removed_directories(walk) : -ENOTDIR;
    if (r != LOOKUP_ON)
        return r;
    fd_close(&target->open_file);
    target->is_covered = false;
    target->held = 0;
    cut_path(walk, text_equal(target->path, "/") ? 0 : strlen(target->path));
    return LOOKUP_ON;
}

/* Takes "fd/<number>" if the walk would follow it. */
static bool take_descriptor_number(struct walk *walk, int *ret)
{
    size_t next = walk->next, end;
    if (slice_is(peek_name(walk, &end), "fd")) {
        walk->next = end;
        bool is_number = proc_parse_number(peek_name(walk, &end), ret);
        walk->next = end;
        if (is_number && (walk->follows_last || has_more_names(walk)))
            return true;
    }
    walk->next = next;
    return false;
}

static int stop_at_dead_end(struct target *target, int reason)
{
    set_object(target, reason);
    target->is_dead_end = true;
    target->final_dots = 0;
    return LOOKUP_ARRIVED;
}

static int follow_link(struct walk *walk)
{
    struct target *target = walk->target;
    if (++walk->links > LINKS_MAX)
        return stop_at_dead_end(target, -ELOOP);

    enum proc_entry entry = proc_classify(target->region, target->path);
    if (entry != PROC_OTHER && !walk->caller)
        return -EACCES;
    int number;
    if ((entry == PROC_SELF || entry == PROC_THREAD_SELF) &&
        take_descriptor_number(walk, &number)) {
        int r = adopt_descriptor(walk->caller, target, number, true);
        return r < 0 ? (r == -EBADF ? -ENOENT : r) : leave_open_file(walk);
    }
    if (entry == PROC_OF_PROCESS) {
        unsigned held = 0;
        int fd = proc_follow_link(walk->mediator, target, &held);
        int r = adopt(walk->mediator, target, fd, held);
        return r < 0 ? r : leave_open_file(walk);
    }

    if (!has_more_names(walk) && target->link_role != ROLE_TOKEN)
        target->link_role =
            project_role_of_link(walk->mediator->rules->project, target->path) ?: target->link_role;
    char text[PATH_MAX];
    int r = target_read_link(walk->caller, target, text);
    if (r < 0)
        return r;
    if (text[0] == '/')
        cut_path(walk, 0);
    else
        drop_last_name(walk);
    return put_in_front(walk, text);
}

static int step(struct walk *walk)
{
    struct target *target = walk->target;
    int r = advance(walk);
    if (r < 0)
        return r;

    size_t end;
    struct slice name = peek_name(walk, &end);
    target->ends_in_slash = name.len == 0 && rest_of(walk)[0] == '/';
    bool follows = name.len > 0 || walk->follows_last;
    if (name.len == 0 && !(follows && target_is(target, S_IFLNK))) {
        if (target->ends_in_slash && !walk->is_entry && target->fd >= 0 &&
            !target_is(target, S_IFDIR))
            set_object(target, -ENOTDIR);
        return LOOKUP_ARRIVED;
    }

    /* A denied path stays closed even where its cover has fallen off. */
    target->region = view_find(walk->mediator->view, target->path);
    if (target_is_in(target, REGION_DENIED))
        return -EACCES;
    if (target_is(target, S_IFLNK))
        return follow_link(walk);
    if (!target_is(target, S_IFDIR))
        return stop_at_dead_end(target, target->fd < 0 ? target->fd : -ENOTDIR);
    if (slice_is(name, ".."))
        drop_last_name(walk);
    walk->next = end;
    target->final_dots = name.len;
    return LOOKUP_ON;
}

/* The kernel's name for a directory that has been removed may also be the name of another. */
static int start_at_directory(struct walk *walk, int dir, const char *name)
{
    const char *last_word = strrchr(name, ' ');
    if (!last_word || !text_equal(last_word, " (deleted)")) {
        int r = put_in_front(walk, "/");
        return r < 0 ? r : put_in_front(walk, name);
    }
    int r = adopt(walk->mediator, walk->target,
                  dir == AT_FDCWD ? caller_open_working_directory(walk->caller)
                                  : caller_file(walk->caller, dir, NULL),
                  0);
    return r < 0 ? r : leave_open_file(walk);
}

/* `base` names the directory `dir` for a relative path, and is NULL otherwise. */
static int walk_from(struct walk *walk, int dir, const char *base)
{
    struct target *target = walk->target;
    walk->next = PENDING_BYTES_MAX - 1;
    cut_path(walk, 0);
    int r = put_in_front(walk, target->typed);
    if (r == 0 && base)
        r = start_at_directory(walk, dir, base);
    while (r == LOOKUP_ON)
        r = step(walk);
    if (r < 0 || target->open_file >= 0)
        return r < 0 ? r : 0;

    if (walk->len == 0)
        memcpy(target->path, "/", sizeof("/"));
    settle(walk->mediator, target);
    return 0;
}

static int describe_directory(const struct caller *caller, int dir, char text[PATH_MAX])
{
    if (dir == AT_FDCWD)
        return caller_link(caller, "cwd", text);
    struct fd_path name;
    snprintf(name.text, sizeof(name.text), "fd/%d", dir);
    int r = caller_link(caller, name.text, text);
    if (r >= 0)
        return r;
    /* Those links are closed to us if the caller has turned off core dumps. */
    AUTO_CLOSE int fd = caller_file(caller, dir, NULL);
    return mounts_name_in_view(caller->mediator, fd < 0 ? fd : own_fd_describe(fd, text), text);
}

int target_find_typed(struct caller *caller, struct path_argument argument, struct target *target)
{
    names_hold(caller);
    if (target->typed[0] == '\0')
        return adopt_descriptor(caller, target, argument.dir, !argument.is_descriptor);

    char base[PATH_MAX];
    bool is_relative = target->typed[0] != '/';
    if (is_relative) {
        int r = describe_directory(caller, argument.dir, base);
        if (r < 0)
            return r;
        if (base[0] != '/')
            return -ENOTDIR;
    }
    if (!caller_is_waiting(caller))
        return -ESRCH;

    bool ends_in_slash = target->typed[strlen(target->typed) - 1] == '/';
    bool is_entry = argument.is_entry || (argument.creates && ends_in_slash);
    struct walk walk = {
        .mediator = caller->mediator,
        .caller = caller,
        .target = target,
        .is_entry = is_entry,
        .listing_flags = argument.listing_flags,
        .follows_last = !is_entry && (ends_in_slash || !(argument.flags & AT_SYMLINK_NOFOLLOW)),
    };
    return walk_from(&walk, argument.dir, is_relative ? base : NULL);
}

int target_read_typed(const struct caller *caller, struct path_argument argument,
                      struct target *target)
{
    bool may_be_empty = argument.flags & AT_EMPTY_PATH;
    target->typed[0] = '\0';
    if (argument.is_descriptor)
        return 1;
    if (argument.address != 0 || !may_be_empty) {
        int len = caller_read_string(caller, argument.address, target->typed, PATH_MAX);
        if (len != 0)
            return len < 0 ? len : 0;
    }
    if (!may_be_empty)
        return -ENOENT;
    if (argument.dir == AT_FDCWD)
        memcpy(target->typed, ".", sizeof("."));
    return argument.dir != AT_FDCWD;
}

int target_find(struct caller *caller, struct path_argument argument, struct target *target)
{
    int r = target_read_typed(caller, argument, target);
    return r < 0 ? r : target_find_typed(caller, argument, target);
}

int target_find_program(struct caller *caller, const char *path, struct target *target)
{
    if (snprintf(target->typed, PATH_MAX, "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    int r = target_find_typed(caller, (struct path_argument){ .dir = AT_FDCWD }, target);
    names_release(caller);
    return r;
}

int target_find_from_root(const struct mediator *mediator, const char *path, struct target *target)
{
    if (snprintf(target->typed, PATH_MAX, "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    struct walk walk = { .mediator = mediator, .target = target, .follows_last = true };
    return walk_from(&walk, AT_FDCWD, NULL);
}

int target_read_link(const struct caller *caller, const struct target *target, char text[PATH_MAX])
{
    enum proc_entry entry = proc_classify(target->region, target->path);
    if (entry == PROC_OF_INIT || (entry != PROC_OTHER && !caller))
        return -EACCES;
    if (entry == PROC_OF_PROCESS)
        return mounts_name_in_view(caller->mediator, link_read(target->fd, "", text), text);
    if (entry != PROC_SELF && entry != PROC_THREAD_SELF)
        return link_read(target->fd, "", text);

    struct caller_status status;
    int r = caller_status(caller, &status);
    if (r < 0)
        return r;
    if (entry == PROC_SELF)
        return snprintf(text, PATH_MAX, "%d", status.inner_process);
    return snprintf(text, PATH_MAX, "%d/task/%d", status.inner_process, status.inner_thread);
}
