#include "supervisor/files/entries.h"

#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"

void entry_done(struct entry *entry)
{
    fd_close(&entry->parent);
}

int entry_open(const struct mediator *mediator, const struct target *target, struct entry *entry)
{
    /* The kernel protects a mount point only from those who share its namespace. */
    if (!target->region || text_equal(target->region->path, target->path) ||
        view_has_region_beneath(mediator->view, target->path))
        return -EBUSY;
    const char *name = path_last_name(target->path);
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    snprintf(entry->name, sizeof(entry->name), "%s%s", name, target->ends_in_slash ? "/" : "");
    entry->parent = mounts_open_parent(mediator, target);
    return entry->parent < 0 ? entry->parent : 0;
}

int entry_prepare_new(struct caller *caller, const struct target *target,
                      enum fs_operation operation, struct entry *entry)
{
    int r = judge(caller, target, operation);
    if (r < 0)
        return r;
    return target->fd >= 0 ? -EEXIST : entry_open(caller->mediator, target, entry);
}

int call_mkdir(struct caller *caller, struct path_argument path, mode_t mode)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r < 0)
        return r;
    /* `mkdir -p` tries every ancestor, and only learns that it is there. */
    if (target_is(&target, S_IFDIR)) {
        r = judge(caller, &target, FS_READ_METADATA);
        return r < 0 ? r : -EEXIST;
    }
    AUTO_ENTRY struct entry entry = ENTRY_INIT;
    r = entry_prepare_new(caller, &target, FS_CREATE_DIR, &entry);
    if (r == 0)
        r = caller_lend_umask(caller);
    return r < 0 ? r : or_errno(mkdirat(entry.parent, entry.name, mode));
}

/* The filter has refused devices. */
int call_mknod(struct caller *caller, struct path_argument path, mode_t mode)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    AUTO_ENTRY struct entry entry = ENTRY_INIT;
    int r = target_find(caller, path, &target);
    if (r == 0)
        r = entry_prepare_new(caller, &target, FS_WRITE_CONTENT, &entry);
    if (r == 0)
        r = caller_lend_umask(caller);
    return r < 0 ? r : or_errno(mknodat(entry.parent, entry.name, mode, 0));
}

/* Each use of a link is decided on where it leads, but programs outside the box follow it too. */
static int judge_link_text(struct caller *caller, const struct target *link, const char *text)
{
    AUTO_FREE char *directory = path_parent(link->path);
    AUTO_FREE char *path = text[0] == '/' ? string_copy(text) : path_join(directory, text);
    AUTO_TARGET struct target pointee = TARGET_INIT;
    if (target_find_from_root(caller->mediator, path, &pointee) < 0 ||
        !judge_is_decided(caller->mediator, &pointee))
        return 0;
    int r = judge_implied(caller, pointee.path, FS_SYMLINK);
    return r < 0 ? r : judge_implied(caller, pointee.path, FS_READ_CONTENT);
}

int call_symlink(struct caller *caller, uint64_t text, struct path_argument path)
{
    char content[PATH_MAX];
    int r = caller_read_string(caller, text, content, sizeof(content));
    if (r <= 0)
        return r < 0 ? r : -ENOENT;
    AUTO_TARGET struct target target = TARGET_INIT;
    AUTO_ENTRY struct entry entry = ENTRY_INIT;
    r = target_find(caller, path, &target);
    if (r == 0 && judge_is_decided(caller->mediator, &target))
        r = judge_link_text(caller, &target, content);
    if (r == 0)
        r = entry_prepare_new(caller, &target, FS_SYMLINK, &entry);
    return r < 0 ? r : or_errno(symlinkat(content, entry.parent, entry.name));
}

int call_remove(struct caller *caller, struct path_argument path, int flags)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    AUTO_ENTRY struct entry entry = ENTRY_INIT;
    int r = target_find(caller, path, &target);
    if (r == 0)
        r = judge_existing(caller, &target, flags ? FS_REMOVE_DIR : FS_REMOVE_FILE);
    if (r == 0 && target.final_dots)
        return !flags ? -EISDIR : target.final_dots == 2 ? -ENOTEMPTY : -EINVAL;
    if (r == 0)
        r = entry_open(caller->mediator, &target, &entry);
    return r < 0 ? r : or_errno(unlinkat(entry.parent, entry.name, flags));
}
