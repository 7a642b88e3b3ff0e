/* Finds a view's paths on the host. */
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/launcher.h"
#include "lib/wire/loopback.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/proc.h"
#include "supervisor/traced/traced.h"

enum {
    HEAD_BYTES = 512 /* of a file in /proc; what is looked for comes in its first lines */
};

/* The number after `label`, or -1. The kernel escapes line breaks, so no label can be forged. */
static int64_t field_of(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    return line ? (int64_t)strtoull(&line[strlen(label)], NULL, base) : -1;
}

/* Those that say nothing of the host's processes or network. */
static bool is_public(struct slice name)
{
    return slice_is_one_of(name,
                           "self thread-self cpuinfo meminfo stat uptime loadavg version vmstat "
                           "mounts filesystems swaps cgroups sys");
}

static struct slice take_name(const char **rest)
{
    const char *start = *rest + (**rest == '/');
    *rest = strchrnul(start, '/');
    return slice_of(start, (size_t)(*rest - start));
}

/* Which entry of a process, or of one of its threads. */
static struct slice entry_of(const char *rest)
{
    struct slice name = take_name(&rest);
    if (!slice_is(name, "task"))
        return name;
    take_name(&rest);
    return take_name(&rest);
}

/* For `mem`, see note_exec() in launcher/traced/keeper.c, and for `environ`, privacy.c. */
static bool is_closed(int process, struct slice entry)
{
    char filter[HEAD_BYTES];
    if (!slice_is(entry, "environ"))
        return slice_is(entry, "mem");
    return file_read_head(process, "coredump_filter", filter, sizeof(filter)) <= 0 ||
           text_starts_with(filter, CLOSED_MEMORY_FILTER);
}

/* The directory stays with its process, so the check and the open concern the same one. */
static int open_of_process(const struct backend_state *state, int id, const char *rest, int flags)
{
    AUTO_FREE char *path = string_format("/proc/%d", id);
    AUTO_CLOSE int process = file_open(AT_FDCWD, path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    char status[HEAD_BYTES];
    int r = process < 0 ? process : file_read_head(process, "status", status, sizeof(status));
    if (r == -EMFILE || r == -ENFILE || r == -ENOMEM)
        return r;
    struct slice entry = entry_of(rest);
    if (r < 0 || field_of(status, "\nTracerPid:", 10) != state->keeper || slice_is(entry, "net"))
        return -ENOENT;
    if (is_closed(process, entry))
        return -EACCES;
    r = file_open(process, *rest ? &rest[1] : ".", flags | O_NOFOLLOW, 0,
                  RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
    return r == -ESRCH ? -ENOENT : r;
}

/* /proc/net is made up, for ss and netstat. An empty directory stands for it. */
static int open_of_network(const struct backend_state *state, const char *rest, int flags)
{
    if (!*rest)
        return layout_open(&state->layout, NULL, "/proc", flags);
    if (!text_equal(rest, "/tcp") && !text_equal(rest, "/tcp6"))
        return -ENOENT;
    AUTO_BUFFER struct buffer table = buffer_with_limit(16 * MIB);
    AUTO_CLOSE int fd = or_errno(memfd_create("tcp", MFD_CLOEXEC));
    int r = loopback_list(state->network, text_equal(rest, "/tcp") ? AF_INET : AF_INET6, &table);
    if (r == 0)
        r = fd < 0 ? fd : file_write_all(fd, buffer_slice(&table));
    return r < 0 ? r : own_fd_reopen(fd, flags);
}

int traced_open(const struct mediator *mediator, const char *path, int flags)
{
    const struct backend_state *state = mediator->backend_state;
    path = path[0] ? path : "/";
    const struct region *region = view_find(mediator->view, path);
    const char *rest = region ? &path[strlen(region->path)] : "";
    if (*rest && region->kind == REGION_TERMINALS)
        return flags == O_PATH ? traced_open_terminal(mediator, &rest[1]) : -ENOTDIR;
    if (*rest && region->kind == REGION_PROC) {
        struct slice name = take_name(&rest);
        int id;
        if (proc_parse_number(name, &id))
            return open_of_process(state, id, rest, flags);
        if (slice_is(name, "net") && state->network >= 0)
            return open_of_network(state, rest, flags);
        /* Among the network's settings are keys, which root can read with no capability. */
        if (!is_public(name) || (slice_is(name, "sys") && slice_is(take_name(&rest), "net")))
            return -ENOENT;
    }
    return layout_open(&state->layout, region, path, flags);
}

void traced_name(const struct mediator *mediator, char path[PATH_MAX])
{
    layout_name(&mediator->backend_state->layout, path);
}

/* The caller can swap the descriptor between the two looks, so the flags count only if they are of
 * the same file. */
int traced_find_file(const struct caller *caller, int number, int *ret_flags)
{
    char path[64], info[HEAD_BYTES];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", caller_thread(caller), number);
    AUTO_CLOSE int fd = or_errno(open(path, O_PATH | O_CLOEXEC));
    int r = fd;
    if (fd >= 0 && ret_flags) {
        snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", caller_thread(caller), number);
        r = file_read_head(AT_FDCWD, path, info, sizeof(info));
    }
    if (r < 0 || !caller_is_waiting(caller))
        return r == -ENOENT ? -EBADF : r < 0 ? r : -ESRCH;
    if (!ret_flags)
        return take_fd(&fd);

    /* On a layered file system, stat gives other numbers than these. */
    char own_info[HEAD_BYTES];
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    if ((r = file_read_head(AT_FDCWD, path, own_info, sizeof(own_info))) < 0)
        return r;
    if (field_of(info, "\nmnt_id:", 10) != field_of(own_info, "\nmnt_id:", 10) ||
        field_of(info, "\nino:", 10) != field_of(own_info, "\nino:", 10))
        return CHANGED_MEANWHILE;
    *ret_flags = (int)field_of(info, "\nflags:", 8);
    return take_fd(&fd);
}

/* A thread cannot have a umask of its own here, so the file was made under Box's, which lets nobody
 * else in. Under a default ACL the kernel uses no umask at all. */
int traced_apply_umask(const struct operation *operation, int parent, int made, mode_t mode)
{
    AUTO_CLOSE int entry = made >= 0 ? -1
                                     : file_open(parent, operation->target->entry_name,
                                                 O_PATH | O_NOFOLLOW, 0, RESOLVE_NO_SYMLINKS);
    int fd = made >= 0 ? made : entry, mask = caller_umask(operation->caller);
    struct stat status;
    if (fd < 0 || mask < 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode))
        return mask < 0 ? mask : 0;
    /* Another thread has put a link to an older file in the new one's place. */
    if (made < 0 && !S_ISDIR(status.st_mode) && status.st_nlink > 1)
        return 0;
    mode_t wanted = mode & ACCESSPERMS & ~(mode_t)mask;
    if ((status.st_mode & ACCESSPERMS) == wanted ||
        getxattr(own_fd_path(parent).text, "system.posix_acl_default", NULL, 0) > 0)
        return 0;
    wanted |= status.st_mode & (S_ISGID | S_ISVTX);
    /* A file system that has no modes refuses this, and would have ignored the umask too. */
    int ignored = made >= 0 ? fchmod(made, wanted)
                            : fchmodat(own_fd_directory(), own_fd_name(fd).text, wanted, 0);
    (void)ignored;
    return 0;
}

/* It tells no more than lstat would, and only where that needs no decision. */
int traced_is_canonical(const struct caller *caller, uint64_t address)
{
    char path[PATH_MAX];
    if (caller_read_string(caller, address, path, sizeof(path)) < 0 || !path_is_canonical(path))
        return -EINVAL;
    const struct region *region = view_find(caller->mediator->view, path);
    if (!region || region->kind != REGION_HOST || region->decided || !region->is_directory)
        return -EINVAL;
    for (size_t missing_len = 0, len; (len = strlen(path)) > strlen(region->path);) {
        AUTO_CLOSE int fd = file_open(AT_FDCWD, path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
        struct statfs system;
        if (fd != -ENOENT)
            return fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type != PROC_SUPER_MAGIC
                       ? (int)missing_len
                       : -EINVAL;
        missing_len = len;
        *strrchr(path, '/') = '\0';
    }
    return -EINVAL;
}

int traced_getcwd(struct caller *caller, uint64_t result, size_t size)
{
    char path[PATH_MAX];
    int len = caller_link(caller, "cwd", path);
    if (len < 0)
        return len;
    const char *last_word = strrchr(path, ' ');
    if (last_word && text_equal(last_word, " (deleted)")) {
        AUTO_CLOSE int fd = caller_open_working_directory(caller);
        if (!fd_has_name(fd))
            return -ENOENT;
    }
    int r = (size_t)len >= size ? -ERANGE : caller_write(caller, result, path, (size_t)len + 1);
    return r < 0 ? r : len + 1;
}
