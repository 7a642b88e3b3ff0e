/* Calls that give a file another name, and so perhaps other rules. */
#include <dirent.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/entries.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"

/* A larger tree gives EXDEV, on which `mv` copies it file by file. */
enum {
    MOVED_ENTRIES_MAX = 1000000,
    MOVED_DEPTH_MAX = 128,
};

/* EXDEV is what the kernel says too, and makes programs copy instead. */
static int check_gains_nothing(const struct target *from, const struct target *to)
{
    const struct region *old = from->region, *new = to->region;
    if (!old || !new || old->decided != new->decided || old->kind != new->kind)
        return -EXDEV;
    return new->access & ~old->access & ~(unsigned)ACCESS_STAT ? -EXDEV : 0;
}

struct moving_tree {
    struct caller *caller;
    size_t entry_count;
};

static void directory_close(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

static int judge_entry_move(struct caller *caller, const char *from, const char *to)
{
    int r = judge_implied(caller, from, FS_RENAME);
    if (r == 0)
        r = judge_implied(caller, from, FS_READ_CONTENT);
    return r < 0 ? r : judge_implied(caller, to, FS_RENAME);
}

/* Judges moving everything beneath `name`, if that is a directory. */
static int judge_tree_move(struct moving_tree *tree, int parent, const char *name, const char *from,
                           const char *to, unsigned depth)
{
    int fd = or_errno(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return fd == -ENOTDIR || fd == -ENOENT ? 0 : fd;
    AUTO(directory_close) DIR *directory = fdopendir(fd);
    if (!directory) {
        close(fd);
        return -ENOMEM;
    }
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return -errno;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        if (++tree->entry_count > MOVED_ENTRIES_MAX || depth > MOVED_DEPTH_MAX)
            return -EXDEV;
        AUTO_FREE char *old_path = path_join(from, entry->d_name);
        AUTO_FREE char *new_path = path_join(to, entry->d_name);
        int r = judge_entry_move(tree->caller, old_path, new_path);
        if (r == 0 && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
            r = judge_tree_move(tree, fd, entry->d_name, old_path, new_path, depth + 1);
        if (r < 0)
            return r;
    }
}

static int judge_rename(struct caller *caller, const struct target *from, const struct target *to,
                        bool replaces)
{
    int r = judge(caller, from, FS_RENAME);
    /* The lists let a write-only file move among write-only paths; the policy wants a read. */
    if (r == 0 && judge_is_decided(caller->mediator, from))
        r = judge_policy_only(caller, from, FS_READ_CONTENT);
    if (r == 0 && replaces && to->fd >= 0)
        r = judge(caller, to, target_is(to, S_IFDIR) ? FS_REMOVE_DIR : FS_REMOVE_FILE);
    return r < 0 ? r : judge(caller, to, FS_RENAME);
}

/* In the kernel's order. */
static int check_can_move(const struct target *from, const struct target *to, bool replaces)
{
    if (from->final_dots || to->final_dots)
        return from->final_dots || replaces ? -EBUSY : -EEXIST;
    if (from->fd < 0)
        return from->fd;
    if (to->fd < 0 && to->fd != -ENOENT)
        return to->fd;
    return to->fd >= 0 && !replaces ? -EEXIST : check_gains_nothing(from, to);
}

int call_rename(struct caller *caller, struct path_argument from, struct path_argument to,
                unsigned flags)
{
    /* An exchange would move the other file too, and a whiteout is a device. */
    if (flags & ~(unsigned)RENAME_NOREPLACE)
        return -EINVAL;
    names_hold_alone(caller);
    AUTO_TARGET struct target source = TARGET_INIT;
    AUTO_TARGET struct target destination = TARGET_INIT;
    source.is_moving = true;
    int r = target_find(caller, from, &source);
    if (r == 0)
        r = target_find(caller, to, &destination);
    if (r == 0)
        r = judge_rename(caller, &source, &destination, !flags);

    AUTO_ENTRY struct entry old = ENTRY_INIT;
    AUTO_ENTRY struct entry new = ENTRY_INIT;
    if (r == 0 && !source.final_dots)
        r = entry_open(caller->mediator, &source, &old);
    if (r == 0 && !destination.final_dots)
        r = entry_open(caller->mediator, &destination, &new);
    if (r == 0)
        r = check_can_move(&source, &destination, !flags);
    if (r == 0 && judge_is_decided(caller->mediator, &source) && target_is(&source, S_IFDIR))
        r = judge_tree_move(&(struct moving_tree){ .caller = caller }, old.parent,
                            path_last_name(source.path), source.path, destination.path, 0);
    return r < 0 ? r : or_errno(renameat2(old.parent, old.name, new.parent, new.name, flags));
}

static int judge_link_source(struct caller *caller, const struct target *source)
{
    /* Of files with no name, the kernel links only those made with O_TMPFILE. */
    if (!target_has_name(source))
        return source->status.st_nlink == 0 && (source->held & ACCESS_WRITE) ? 0 : -EXDEV;
    int r = 0;
    if (judge_is_decided(caller->mediator, source))
        r = judge_policy_only(caller, source, FS_READ_CONTENT);
    else if (source->fd >= 0 && source->region && !(source->region->access & ACCESS_WRITE))
        r = -EXDEV;
    return r < 0 ? r : judge_existing(caller, source, FS_WRITE_CONTENT);
}

int call_link(struct caller *caller, struct path_argument from, struct path_argument to)
{
    AUTO_TARGET struct target source = TARGET_INIT;
    AUTO_TARGET struct target destination = TARGET_INIT;
    AUTO_ENTRY struct entry new = ENTRY_INIT;
    int r = target_find(caller, from, &source);
    if (r == 0)
        r = target_find(caller, to, &destination);
    if (r == 0)
        r = judge_link_source(caller, &source);
    if (r == 0)
        r = entry_prepare_new(caller, &destination, FS_WRITE_CONTENT, &new);
    if (r == 0 && target_has_name(&source))
        r = check_gains_nothing(&source, &destination);
    if (r == 0)
        r = mounts_make_writable(&source);
    if (r < 0)
        return r;
    return or_errno(linkat(own_fd_directory(), own_fd_name(source.fd).text, new.parent, new.name,
                           AT_SYMLINK_FOLLOW));
}
