#include "lib/sys/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/string_list.h"

/* Each source is first moved above the targets, so that placing one cannot close another. */
static int place_descriptors(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
    int spare = count, code = 0;
    for (int i = 0; i < count; i++)
        spare = fds[i] < spare ? spare : fds[i] + 1;
    for (int i = 0; i < count && code == 0; i++)
        code = fds[i] == SPAWN_DEV_NULL
                   ? posix_spawn_file_actions_addopen(actions, spare + i, "/dev/null", O_RDWR, 0)
                   : posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
    for (int i = 0; i < count && code == 0; i++)
        code = posix_spawn_file_actions_adddup2(actions, spare + i, i);
    if (code == 0)
        code = posix_spawn_file_actions_addclosefrom_np(actions, count);
    /* The C library calls a number at or past RLIMIT_NOFILE a bad descriptor. */
    return code == EBADF ? EMFILE : code;
}

pid_t spawn_start(const struct spawn *spawn, const int *fds, size_t fd_count)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                              (spawn->has_own_group ? POSIX_SPAWN_SETPGROUP : 0) |
                                              (spawn->has_own_session ? POSIX_SPAWN_SETSID : 0));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int code = place_descriptors(&actions, fds, (int)fd_count);
    if (code == 0 && spawn->directory)
        code = posix_spawn_file_actions_addchdir_np(&actions, spawn->directory);
    pid_t pid = 0;
    AUTO_STRINGS struct strings names = { 0 }, variables = { 0 };
    strings_split(&names, spawn->inherited ?: "", ' ');
    for (size_t i = 0; i < names.count; i++) {
        const char *value = getenv(names.items[i]);
        if (value && *value)
            strings_assign(&variables, names.items[i], value);
    }
    if (code == 0)
        code = posix_spawn(&pid, spawn->path ?: spawn->argv[0], &actions, &attributes, spawn->argv,
                           spawn->environment ?: variables.items ?: (char *[]){ NULL });
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code ? -code : pid;
}

static int wait_until_readable(int fd, int64_t deadline_ms)
{
    int ready;
    do {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        ready =
            left_ms > 0 ? or_errno(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, (int)left_ms)) : 0;
    } while (ready == -EINTR);
    return ready ?: -ETIMEDOUT;
}

static int read_until_closed(int fd, int64_t deadline_ms, struct buffer *output)
{
    char bytes[4 * KIB];
    int r;
    while ((r = wait_until_readable(fd, deadline_ms)) > 0 &&
           (r = or_errno(read(fd, bytes, sizeof(bytes)))) > 0) {
        if (!buffer_append(output, bytes, (size_t)r)) {
            r = -EFBIG;
            break;
        }
    }
    explicit_bzero(bytes, sizeof(bytes));
    return r;
}

int spawn_capture(const struct spawn *spawn, enum spawn_errors errors, int timeout_ms,
                  struct buffer *output)
{
    int64_t deadline_ms = clock_monotonic_ms() + timeout_ms;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int reading = ends[0];
    int fds[5] = { SPAWN_DEV_NULL, ends[1],
                   errors == SPAWN_ERRORS_CAPTURED ? ends[1] : SPAWN_DEV_NULL };
    size_t count = 3;
    for (const int *fd = spawn->more_fds; fd && *fd >= 0 && count < ARRAY_LEN(fds); fd++)
        fds[count++] = *fd;
    pid_t pid = spawn_start(spawn, fds, count);
    close(ends[1]);
    if (pid < 0)
        return pid;

    /* A program can close its output and go on running. */
    AUTO_CLOSE int process = or_errno(syscall(SYS_pidfd_open, pid, 0));
    int r = process < 0 ? process : read_until_closed(reading, deadline_ms, output);
    if (r >= 0)
        r = wait_until_readable(process, deadline_ms);
    if (r < 0)
        kill(spawn->has_own_group || spawn->has_own_session ? -pid : pid, SIGKILL);
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 && r >= 0)
        r = -errno;
    return r < 0 ? r : status;
}

char *spawn_describe_end(int wait_status)
{
    return WIFSIGNALED(wait_status)
               ? string_format("was killed by signal %d", WTERMSIG(wait_status))
               : string_format("exited with status %d", WEXITSTATUS(wait_status));
}
