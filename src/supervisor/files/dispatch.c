
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "supervisor/files/calls.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/names.h"
#include "supervisor/files/permits.h"
#include "supervisor/files/terminal.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

enum {
    ATTEMPTS_MAX = 32, /* while the file system keeps changing under a call */
    LOOKUP_FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
    STAT_FLAGS = LOOKUP_FLAGS | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE,
};

static struct path_argument at(uint64_t dir, uint64_t address, uint64_t flags)
{
    return (struct path_argument){ .dir = (int)dir, .address = address, .flags = (int)flags };
}

static struct path_argument followed(uint64_t address)
{
    return at((uint64_t)AT_FDCWD, address, 0);
}

static struct path_argument unfollowed(uint64_t address)
{
    return at((uint64_t)AT_FDCWD, address, AT_SYMLINK_NOFOLLOW);
}

static struct path_argument descriptor(uint64_t fd)
{
    return (struct path_argument){ .dir = (int)fd, .is_descriptor = true };
}

static struct path_argument entry_at(uint64_t dir, uint64_t address)
{
    return (struct path_argument){ .dir = (int)dir, .address = address, .is_entry = true };
}

/* The calls that set times take a null path to mean the descriptor. */
static struct path_argument at_or_descriptor(uint64_t dir, uint64_t address, uint64_t flags)
{
    return address == 0 && (int)dir != AT_FDCWD ? descriptor(dir) : at(dir, address, flags);
}

static bool only(uint64_t flags, int known)
{
    return ((int)flags & ~known) == 0;
}

static int64_t call_hook(struct caller *caller, uint64_t verb, uint64_t argument)
{
    const struct mediator_hooks *hooks = &caller->mediator->hooks;
    return hooks->call ? hooks->call(hooks->context, caller, verb, argument) : -EINVAL;
}

static int call_exit(struct caller *caller, int status)
{
    const struct mediator_hooks *hooks = &caller->mediator->hooks;
    if (hooks->exit)
        hooks->exit(hooks->context, caller, status & 0xff);
    return caller_continue(caller);
}

/* clang-format off */
#ifdef SYS_open
static struct path_argument entry(uint64_t address)
{
    return entry_at((uint64_t)AT_FDCWD, address);
}

/* The calls that x86-64 has and arm64 does not. */
static int handle_older(struct caller *c, int number, const __u64 *a)
{
    switch (number) {
    case SYS_open:      return call_open(c, followed(a[0]), (int)a[1], (mode_t)a[2]);
    case SYS_creat:     return call_open(c, followed(a[0]), O_CREAT | O_WRONLY | O_TRUNC, (mode_t)a[1]);
    case SYS_stat:      return call_stat(c, followed(a[0]), a[1]);
    case SYS_lstat:     return call_stat(c, unfollowed(a[0]), a[1]);
    case SYS_access:    return call_access(c, followed(a[0]), (int)a[1]);
    case SYS_readlink:  return call_readlink(c, unfollowed(a[0]), a[1], (int)a[2]);
    case SYS_chmod:     return call_chmod(c, followed(a[0]), (mode_t)a[1]);
    case SYS_chown:     return call_chown(c, followed(a[0]), (uid_t)a[1], (gid_t)a[2]);
    case SYS_lchown:    return call_chown(c, unfollowed(a[0]), (uid_t)a[1], (gid_t)a[2]);
    case SYS_utime:     return call_set_times(c, followed(a[0]), a[1], TIME_SECONDS);
    case SYS_utimes:    return call_set_times(c, followed(a[0]), a[1], TIME_MICROSECONDS);
    case SYS_futimesat: return call_set_times(c, at_or_descriptor(a[0], a[1], 0), a[2], TIME_MICROSECONDS);
    case SYS_mkdir:     return call_mkdir(c, entry(a[0]), (mode_t)a[1]);
    case SYS_mknod:     return call_mknod(c, entry(a[0]), (mode_t)a[1]);
    case SYS_symlink:   return call_symlink(c, a[0], entry(a[1]));
    case SYS_unlink:    return call_remove(c, entry(a[0]), 0);
    case SYS_rmdir:     return call_remove(c, entry(a[0]), AT_REMOVEDIR);
    case SYS_rename:    return call_rename(c, entry(a[0]), entry(a[1]), 0);
    case SYS_link:      return call_link(c, unfollowed(a[0]), entry(a[1]));
    default:            return -ENOSYS;
    }
}
#else
#define handle_older(c, number, a) (-ENOSYS)
#endif

static int64_t handle(struct caller *c, int number, const __u64 *a)
{
    int64_t result;
    if (c->mediator->backend.handle && c->mediator->backend.handle(c, &result))
        return result;
    switch (number) {
    case SYS_openat:       return call_open(c, at(a[0], a[1], 0), (int)a[2], (mode_t)a[3]);
    case SYS_statfs:       return call_statfs(c, followed(a[0]), a[1]);
    case SYS_faccessat:    return call_access(c, at(a[0], a[1], 0), (int)a[2]);
    case SYS_readlinkat:   return call_readlink(c, at(a[0], a[1], LOOKUP_FLAGS), a[2], (int)a[3]);
    case SYS_chdir:        return call_chdir(c, followed(a[0]));
    case SYS_fchmod:       return call_chmod(c, descriptor(a[0]), (mode_t)a[1]);
    case SYS_fchmodat:     return call_chmod(c, at(a[0], a[1], 0), (mode_t)a[2]);
    case SYS_fchown:       return call_chown(c, descriptor(a[0]), (uid_t)a[1], (gid_t)a[2]);
    case SYS_truncate:     return call_truncate(c, followed(a[0]), (off_t)a[1]);
    case SYS_getxattr:     return call_get_attribute(c, followed(a[0]), a[1], a[2], a[3]);
    case SYS_lgetxattr:    return call_get_attribute(c, unfollowed(a[0]), a[1], a[2], a[3]);
    case SYS_listxattr:    return call_list_attributes(c, followed(a[0]), a[1], a[2]);
    case SYS_llistxattr:   return call_list_attributes(c, unfollowed(a[0]), a[1], a[2]);
    case SYS_setxattr:     return call_set_attribute(c, followed(a[0]), a[1], a[2], a[3], (int)a[4]);
    case SYS_lsetxattr:    return call_set_attribute(c, unfollowed(a[0]), a[1], a[2], a[3], (int)a[4]);
    case SYS_fsetxattr:    return call_set_attribute(c, descriptor(a[0]), a[1], a[2], a[3], (int)a[4]);
    case SYS_removexattr:  return call_remove_attribute(c, followed(a[0]), a[1]);
    case SYS_lremovexattr: return call_remove_attribute(c, unfollowed(a[0]), a[1]);
    case SYS_fremovexattr: return call_remove_attribute(c, descriptor(a[0]), a[1]);
    case SYS_mkdirat:      return call_mkdir(c, entry_at(a[0], a[1]), (mode_t)a[2]);
    case SYS_mknodat:      return call_mknod(c, entry_at(a[0], a[1]), (mode_t)a[2]);
    case SYS_symlinkat:    return call_symlink(c, a[0], entry_at(a[1], a[2]));
    case SYS_renameat:     return call_rename(c, entry_at(a[0], a[1]), entry_at(a[2], a[3]), 0);
    case SYS_renameat2:    return call_rename(c, entry_at(a[0], a[1]), entry_at(a[2], a[3]), (unsigned)a[4]);
    case SYS_bind:         return call_bind(c, (int)a[0], a[1], (int)a[2]);
    case SYS_connect:      return call_connect(c, (int)a[0], a[1], (int)a[2]);
    case SYS_getpeername:  return call_getpeername(c, (int)a[0], a[1], a[2]);
    case SYS_execve:       return call_exec(c, followed(a[0]), a[1]);
    case SYS_fcntl:        return call_fcntl(c, (int)a[0], (int)a[1], (int)a[2]);
    case SYS_ioctl:        return call_set_async(c, (int)a[0], a[2]);
    case SYS_exit_group:   return call_exit(c, (int)a[0]);
    case SYS_prctl:        return call_hook(c, a[1], a[2]);
    case SYS_inotify_add_watch: return call_watch(c, (int)a[0], a[1], (uint32_t)a[2]);
        /* clang-format on */

    case SYS_newfstatat:
        return only(a[3], STAT_FLAGS) ? call_stat(c, at(a[0], a[1], a[3]), a[2]) : -EINVAL;
    case SYS_statx:
        if (!only(a[2], STAT_FLAGS))
            return -EINVAL;
        return call_statx(c, at(a[0], a[1], a[2]), (unsigned)a[3], a[4]);
    case SYS_faccessat2:
        if (!only(a[3], LOOKUP_FLAGS | AT_EACCESS))
            return -EINVAL;
        return call_access(c, at(a[0], a[1], a[3]), (int)a[2]);
    case SYS_fchmodat2:
        if (!only(a[3], LOOKUP_FLAGS))
            return -EINVAL;
        return call_chmod(c, at(a[0], a[1], a[3]), (mode_t)a[2]);
    case SYS_fchownat:
        if (!only(a[4], LOOKUP_FLAGS))
            return -EINVAL;
        return call_chown(c, at(a[0], a[1], a[4]), (uid_t)a[2], (gid_t)a[3]);
    case SYS_utimensat:
        if (!only(a[3], LOOKUP_FLAGS))
            return -EINVAL;
        return call_set_times(c, at_or_descriptor(a[0], a[1], a[3]), a[2], TIME_NANOSECONDS);
    case SYS_unlinkat:
        return only(a[2], AT_REMOVEDIR) ? call_remove(c, entry_at(a[0], a[1]), (int)a[2]) : -EINVAL;
    case SYS_linkat:
        if (!only(a[4], AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
            return -EINVAL;
        return call_link(
            c, at(a[0], a[1], a[4] & AT_SYMLINK_FOLLOW ? a[4] : a[4] | AT_SYMLINK_NOFOLLOW),
            entry_at(a[2], a[3]));
    case SYS_execveat:
        return call_exec(c, at(a[0], a[1], a[4]), a[2]);
    default:
        return handle_older(c, number, a);
    }
}

static void answer(struct caller *caller, int64_t result)
{
    struct seccomp_notif_resp response = { .id = caller->notification.id };
    int number = caller->notification.data.nr;
    if (caller->continues && caller->mediator->backend.performs_all && number != SYS_exit_group &&
        number != SYS_execve && number != SYS_execveat)
        result = -EPERM;
    if (result < 0)
        response.error = (int32_t)result;
    else if (caller->continues)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        response.val = result;
    /* It fails only if the caller has gone. */
    TEMP_FAILURE_RETRY(ioctl(caller->mediator->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

void dispatch(struct caller *caller)
{
    const struct seccomp_data *call = &caller->notification.data;
    terminal_note_caller(caller);
    int64_t result = handle(caller, call->nr, call->args);
    for (int attempts = 1; result == CHANGED_MEANWHILE && attempts < ATTEMPTS_MAX;) {
        attempts += !caller->has_waited;
        names_release(caller);
        permits_rewind(caller);
        result = handle(caller, call->nr, call->args);
    }
    names_release(caller);
    permits_report(caller, true); /* those of an attempt that no operation followed */
    denials_print(caller);
    free(caller->launch_notes);
    if (caller->errand)
        caller->mediator->backend.answer(caller, result);
    else if (!caller->is_answered)
        answer(caller, result);
}
