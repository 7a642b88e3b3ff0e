#include "supervisor/files/caller.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/sandbox/sandbox.h"

#define PIDFD_FOR_THREAD O_EXCL /* Linux 6.9 */

#define ARGUMENT_BYTES_MAX (128 * KIB) /* the kernel's MAX_ARG_STRLEN */
#define VECTOR_BYTES_MAX (6 * MIB)     /* and the most that it lets execve take */
#define PROC_FILE_BYTES_MAX MIB        /* the list of groups can be long */

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
#define STOPS_BY_DEFAULT \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

enum {
    SMALLEST_PAGE = 4096,
    USUAL_STRING_BYTES = 256,
};

bool caller_is_waiting(const struct caller *caller)
{
    if (caller->errand)
        return caller->mediator->backend.is_waiting(caller);
    uint64_t id = caller->notification.id;
    return ioctl(caller->mediator->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

int caller_read(const struct caller *caller, uint64_t address, void *bytes, size_t len)
{
    struct iovec local = { bytes, len }, remote = { (void *)(uintptr_t)address, len };
    ssize_t got = process_vm_readv(caller_thread(caller), &local, 1, &remote, 1, 0);
    return got < 0 ? or_errno(got) : (size_t)got == len ? 0 : -EFAULT;
}

int caller_read_string(const struct caller *caller, uint64_t address, char *text, size_t size)
{
    for (size_t len = 0; len < size;) {
        /* The page after the string's end may not be mapped. */
        size_t chunk = MIN(SMALLEST_PAGE - (address + len) % SMALLEST_PAGE, size - len);
        if (len == 0)
            chunk = MIN(chunk, USUAL_STRING_BYTES);
        int r = caller_read(caller, address + len, &text[len], chunk);
        if (r < 0)
            return r;
        size_t found = strnlen(&text[len], chunk);
        len += found;
        if (found < chunk)
            return (int)len;
    }
    return -ENAMETOOLONG;
}

/* The rest of one page of the caller's. A vector's items lie side by side, and mostly its strings.
 */
struct window {
    uint64_t start;
    size_t len;
    uint8_t bytes[SMALLEST_PAGE];
};

/* Gives the bytes from `address` to the end of its page. */
static int window_look(struct window *window, const struct caller *caller, uint64_t address,
                       struct slice *ret)
{
    if (address - window->start >= window->len) {
        window->start = address;
        window->len = SMALLEST_PAGE - address % SMALLEST_PAGE;
        int r = caller_read(caller, address, window->bytes, window->len);
        if (r < 0)
            return r;
    }
    size_t offset = address - window->start;
    *ret = slice_of(&window->bytes[offset], window->len - offset);
    return 0;
}

static int read_item(struct window *window, const struct caller *caller, uint64_t address,
                     uint64_t *ret)
{
    struct slice rest;
    int r = window_look(window, caller, address, &rest);
    if (r < 0 || rest.len < sizeof(*ret))
        return r < 0 ? r : caller_read(caller, address, ret, sizeof(*ret));
    memcpy(ret, rest.ptr, sizeof(*ret));
    return 0;
}

/* Returns the length. */
static int add_string(struct window *window, const struct caller *caller, uint64_t address,
                      struct strings *list)
{
    struct slice rest;
    int r = window_look(window, caller, address, &rest);
    if (r < 0)
        return r;
    size_t len = strnlen((const char *)rest.ptr, rest.len);
    if (len < rest.len) {
        strings_add(list, (const char *)rest.ptr);
        return (int)len;
    }
    AUTO_FREE char *text = memory_resize(NULL, ARGUMENT_BYTES_MAX, 1);
    r = caller_read_string(caller, address, text, ARGUMENT_BYTES_MAX);
    if (r >= 0)
        strings_add(list, text);
    return r == -ENAMETOOLONG ? -E2BIG : r;
}

int caller_read_strings(struct caller *caller, uint64_t address, struct strings *ret)
{
    AUTO_STRINGS struct strings list = { 0 };
    struct window items = { 0 }, texts = { 0 };
    for (size_t total = 0; address != 0; address += sizeof(uint64_t)) {
        uint64_t item = 0;
        int r = read_item(&items, caller, address, &item);
        if (r < 0)
            return r;
        if (item == 0)
            break;
        int len = add_string(&texts, caller, item, &list);
        if (len < 0)
            return len;
        total += (size_t)len + 1 + sizeof(item);
        if (total > VECTOR_BYTES_MAX)
            return -E2BIG;
    }
    if (!caller_is_waiting(caller))
        return -ESRCH;
    *ret = list;
    list = (struct strings){ 0 };
    return 0;
}

static struct fd_path proc_path(const struct caller *caller, const char *name)
{
    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/%s", caller_thread(caller), name);
    return path;
}

int caller_link(const struct caller *caller, const char *name, char text[PATH_MAX])
{
    return mounts_name_in_view(caller->mediator,
                               link_read(AT_FDCWD, proc_path(caller, name).text, text), text);
}

int caller_open_working_directory(const struct caller *caller)
{
    return or_errno(open(proc_path(caller, "cwd").text, O_PATH | O_CLOEXEC));
}

/* The last number on the line that starts with `label`. The kernel escapes line breaks in the
 * program's name, so no line can be forged. */
static uint64_t status_field(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);
    const char *tab = line ? memrchr(line, '\t', strcspn(&line[1], "\n")) : NULL;
    return tab ? strtoull(tab, NULL, base) : 0;
}

int caller_status(const struct caller *caller, struct caller_status *ret)
{
    AUTO_BUFFER struct buffer status = buffer_with_limit(PROC_FILE_BYTES_MAX);
    int r = file_read(AT_FDCWD, proc_path(caller, "status").text, &status);
    if (r < 0)
        return r;
    const char *text = buffer_string(&status);
    /* The kernel keeps even a signal that would be ignored, for a process that is traced. */
    uint64_t ignored = status_field(text, "\nSigIgn:", 16) |
                       (IGNORED_BY_DEFAULT & ~status_field(text, "\nSigCgt:", 16));
    uint64_t unblocked = ~status_field(text, "\nSigBlk:", 16) & ~ignored;
    *ret = (struct caller_status){
        .process = (pid_t)status_field(text, "\nTgid:", 10),
        .inner_process = (pid_t)status_field(text, "\nNStgid:", 10),
        .inner_thread = (pid_t)status_field(text, "\nNSpid:", 10),
        .has_signal = status_field(text, "\nSigPnd:", 16) & unblocked,
        .process_has_signal = status_field(text, "\nShdPnd:", 16) & unblocked,
        .is_doomed = (status_field(text, "\nSigPnd:", 16) | status_field(text, "\nShdPnd:", 16)) &
                     unblocked & ~status_field(text, "\nSigCgt:", 16) & ~STOPS_BY_DEFAULT,
        .is_only_thread = status_field(text, "\nThreads:", 10) == 1,
    };
    return 0;
}

pid_t caller_process(struct caller *caller)
{
    /* Cheaper than the status file, and it succeeds for a process's first thread. */
    pid_t thread = caller_thread(caller);
    struct caller_status status;
    if (tgkill(thread, thread, 0) == 0 || caller_status(caller, &status) < 0)
        return thread;
    return status.process;
}

int caller_terminal(const struct caller *caller, dev_t *ret)
{
    AUTO_BUFFER struct buffer stat = buffer_with_limit(PROC_FILE_BYTES_MAX);
    int r = file_read(AT_FDCWD, proc_path(caller, "stat").text, &stat);
    if (r < 0)
        return r;
    /* After the name come the state, the parent, the group, the session and the terminal. */
    const char *field = strrchr(buffer_string(&stat), ')');
    for (int i = 0; field && i < 5; i++)
        field = strchr(&field[1], ' ');
    dev_t terminal = field ? (uint32_t)strtol(field, NULL, 10) : 0;
    if (terminal == 0)
        return -ENXIO;
    *ret = terminal;
    return 0;
}

/* Every new file needs it, so the status file stays open. It fails once its thread has gone. */
int caller_umask(const struct caller *caller)
{
    struct caller_cache *cache = caller->cache;
    char head[USUAL_STRING_BYTES] = "";
    if (cache->status_thread != caller_thread(caller) ||
        pread(cache->status, head, sizeof(head) - 1, 0) < 0) {
        fd_close(&cache->status);
        cache->status_thread = caller_thread(caller);
        cache->status = open(proc_path(caller, "status").text, O_RDONLY | O_CLOEXEC);
        if (cache->status < 0 || pread(cache->status, head, sizeof(head) - 1, 0) < 0)
            return or_errno(-1);
    }
    /* A thread that is exiting has none. */
    return strstr(head, "\nUmask:") ? (int)status_field(head, "\nUmask:", 8) : -ESRCH;
}

int caller_lend_umask(const struct caller *caller)
{
    int mask = caller_umask(caller);
    int r = mask < 0 ? mask : or_errno(unshare(CLONE_FS));
    return r < 0 ? r : (int)umask((mode_t)mask);
}

static int copy_descriptor(int pidfd, int number)
{
    return or_errno(syscall(SYS_pidfd_getfd, pidfd, number, 0));
}

void caller_cache_done(struct caller_cache *cache)
{
    fd_close(&cache->pidfd);
    fd_close(&cache->memory);
    fd_close(&cache->status);
}

/* Older kernels have pidfds only for a process's first thread, which then fills the cache. */
static int fill_cache(const struct caller *caller)
{
    pid_t owner = caller_thread(caller);
    AUTO_CLOSE int pidfd = or_errno(syscall(SYS_pidfd_open, owner, PIDFD_FOR_THREAD));
    if (pidfd == -EINVAL) {
        owner = caller_process((struct caller *)caller);
        pidfd = or_errno(syscall(SYS_pidfd_open, owner, 0));
    }
    if (pidfd < 0)
        return pidfd;
    if (!caller_is_waiting(caller))
        return -ESRCH;
    fd_close(&caller->cache->pidfd);
    fd_close(&caller->cache->memory);
    caller->cache->thread = owner;
    caller->cache->pidfd = take_fd(&pidfd);
    return 0;
}

int caller_descriptor(const struct caller *caller, int number)
{
    if (caller->mediator->backend.copy_descriptor)
        return caller->mediator->backend.copy_descriptor((struct caller *)caller, number);
    const struct caller_cache *cache = caller->cache;
    int fd =
        cache->thread == caller_thread(caller) ? copy_descriptor(cache->pidfd, number) : -ESRCH;
    if (fd != -ESRCH)
        return fd;
    int r = fill_cache(caller);
    return r < 0 ? r : copy_descriptor(cache->pidfd, number);
}

int caller_file(const struct caller *caller, int number, int *ret_flags)
{
    if (caller->mediator->backend.find_file)
        return caller->mediator->backend.find_file(caller, number, ret_flags);
    int fd = caller_descriptor(caller, number);
    if (fd >= 0 && ret_flags)
        *ret_flags = fcntl(fd, F_GETFL);
    return fd;
}

/* The file stays with the memory that it was opened on, whoever has the id later. Borrowed. */
static int open_memory(const struct caller *caller)
{
    struct caller_cache *cache = caller->cache;
    unsigned exec_count = caller->mediator->exec_count;
    bool is_cached = cache->thread == caller_thread(caller) &&
                     syscall(SYS_pidfd_send_signal, cache->pidfd, 0, NULL, 0) == 0;
    /* After vfork and exec, the old memory lives on as the parent's. */
    if (is_cached && cache->memory >= 0 && cache->exec_count == exec_count)
        return cache->memory;
    int r = is_cached ? 0 : fill_cache(caller);
    if (r < 0)
        return r;
    AUTO_CLOSE int memory = or_errno(open(proc_path(caller, "mem").text, O_WRONLY | O_CLOEXEC));
    if (memory < 0 || !caller_is_waiting(caller))
        return memory < 0 ? memory : -ESRCH;
    fd_close(&cache->memory);
    cache->exec_count = exec_count;
    return cache->memory = take_fd(&memory);
}

/* The /proc files of a process that has turned off core dumps belong to root. */
static int write_through_init(const struct caller *caller, uint64_t address, struct slice bytes)
{
    struct caller_status status;
    int r = caller_status(caller, &status);
    AUTO_CLOSE int pidfd = r < 0 ? r : or_errno(syscall(SYS_pidfd_open, status.process, 0));
    if (pidfd < 0 || !caller_is_waiting(caller))
        return pidfd < 0 ? pidfd : -ESRCH;
    return sandbox_write_memory(caller->mediator->sandbox, pidfd, status.inner_process, address,
                                bytes);
}

int caller_write(const struct caller *caller, uint64_t address, const void *bytes, size_t len)
{
    int memory = open_memory(caller);
    if (memory < 0)
        return memory == -EACCES ? write_through_init(caller, address, slice_of(bytes, len))
                                 : memory;
    ssize_t written = pwrite(memory, bytes, len, (off_t)address);
    /* Another thread's exec has ended since the file was opened, and given this id to itself. */
    if (written == 0 && len > 0) {
        fd_close(&caller->cache->memory);
        return CHANGED_MEANWHILE;
    }
    return (size_t)written == len ? 0 : -EFAULT;
}

int caller_add_fd(const struct caller *caller, int fd, bool closes_on_exec, bool is_answer)
{
    if (caller->errand)
        return caller->mediator->backend.add_fd((struct caller *)caller, fd, closes_on_exec);
    struct seccomp_notif_addfd request = {
        .id = caller->notification.id,
        .flags = is_answer ? SECCOMP_ADDFD_FLAG_SEND : 0,
        .srcfd = (uint32_t)fd,
        .newfd_flags = closes_on_exec ? O_CLOEXEC : 0,
    };
    return or_errno(ioctl(caller->mediator->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}
