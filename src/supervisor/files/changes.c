#include "supervisor/files/changes.h"

#include "lib/base/memory.h"
#include "supervisor/files/denials.h"

static struct journal_name name_of(const struct target *target)
{
    return target ? (struct journal_name){ target->path, target->fd }
                  : (struct journal_name){ NULL, -1 };
}

static bool find_effect(const struct operation *operation, enum journal_effect *ret)
{
    const struct target *target = operation->target;
    if (operation->new_name) {
        *ret = target->is_moving ? JOURNAL_MOVES : JOURNAL_LINKS;
        return true;
    }
    for (size_t i = 0; i < EFFECTS_MAX; i++) {
        switch (operation->effects[i].target == target ? operation->effects[i].kind : FS_OTHER) {
        case FS_WRITE_CONTENT:
            *ret = JOURNAL_WRITES;
            /* Writing to a FIFO or a socket changes nothing that could be put back. */
            return target->fd < 0 || target_is(target, S_IFREG) || target_is(target, S_IFLNK);
        case FS_CREATE_DIR:
        case FS_SET_PERMISSIONS:
        case FS_SYMLINK:
            *ret = JOURNAL_SETS;
            return true;
        case FS_REMOVE_FILE:
        case FS_REMOVE_DIR:
            *ret = JOURNAL_REMOVES;
            return true;
        default:
            break;
        }
    }
    return false;
}

int changes_announce(const struct operation *operation, struct journal_change *change)
{
    struct journal *journal = operation->caller->mediator->rules->journal;
    /* The host may have other files at the paths of a private tree. */
    const struct region *region = (operation->new_name ?: operation->target)->region;
    if (!journal || !operation->act || (region && region_is_private_tree(region)) ||
        !find_effect(operation, &change->effect))
        return 0;
    change->subject = name_of(operation->target);
    change->new_name = name_of(operation->new_name);
    /* What cannot be looked at must not pass for missing. The call would fail in the same way. */
    int file = operation->new_name ? change->new_name.file : change->subject.file;
    if (file < 0 && file != -ENOENT)
        return file;
    change->has_hard_links =
        target_is(operation->target, S_IFREG) && operation->target->status.st_nlink > 1;
    change->author = caller_thread(operation->caller);
    struct error err;
    int r = journal_before(journal, change, &err);
    if (r < 0 && r != -EXDEV) {
        AUTO_FREE char *text = string_format("%s: %s", operation->target->path, err.text);
        denials_note(operation->caller, operation->target->path, text);
    }
    return r;
}
