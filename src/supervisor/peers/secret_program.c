#include "supervisor/peers/secret_program.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/spawn.h"
#include "lib/wire/gateway.h"

enum {
    TIMEOUT_S = 30
};

static char *fill_in(const char *word, const char *reference)
{
    const char *mark = strstr(word, SECRET_REFERENCE_MARK);
    AUTO_FREE char *rest = mark ? fill_in(mark + strlen(SECRET_REFERENCE_MARK), reference) : NULL;
    return mark ? string_format("%.*s%s%s", (int)(mark - word), word, reference, rest)
                : string_copy(word);
}

static pid_t start(const struct config *config, const struct secret_binding *secret, int output,
                   int tether)
{
    const struct secret_program *program = &config->secret_programs[secret->program];
    AUTO_STRINGS struct strings argv = { 0 }, environment = { 0 };
    for (size_t i = 0; i < program->command.count; i++)
        strings_add_owned(&argv, fill_in(program->command.items[i], secret->name));
    for (char **entry = environ; *entry; entry++)
        if (secret_program_takes(program, *entry))
            strings_add(&environment, *entry);
    strings_assign(&environment, "HOME", config->home_as_given);
    strings_assign(&environment, "PATH", "/usr/bin:/bin");
    /* Not in the workspace, whose files the workload writes and programs read their settings from.
     */
    struct spawn spawn = { .argv = argv.items,
                           .environment = environment.items,
                           .directory = "/",
                           .has_own_session = true };
    int fds[] = { SPAWN_DEV_NULL, output, SPAWN_DEV_NULL, tether };
    pid_t pid = spawn_start(&spawn, fds, ARRAY_LEN(fds));
    /* If this process dies, its end of the tether closes, and the kernel signals the whole group.
     */
    if (pid > 0 && fcntl(tether, F_SETOWN, -pid) == 0 && fcntl(tether, F_SETSIG, SIGKILL) == 0)
        fcntl(tether, F_SETFL, O_ASYNC);
    return pid;
}

/* Its end is the program's and not the pipe's, which an agent that it started may keep open. */
static int collect(pid_t pid, int pipe, int file, int gateway, struct error *err)
{
    AUTO_CLOSE int process = or_errno(syscall(SYS_pidfd_open, pid, 0));
    if (process < 0)
        return error_system(err, process, "cannot be watched");
    struct pollfd events[] = { { pipe, POLLIN, 0 },
                               { process, POLLIN, 0 },
                               { gateway, POLLRDHUP, 0 } };
    int64_t deadline_ms = clock_monotonic_ms() + TIMEOUT_S * 1000L, left_ms;
    for (loff_t len = 0; (left_ms = deadline_ms - clock_monotonic_ms()) > 0;) {
        if (poll(events, ARRAY_LEN(events), (int)left_ms) <= 0)
            continue;
        bool has_ended = events[1].revents;
        int moved = or_errno(splice(pipe, NULL, file, &len, SECRET_OUTPUT_MAX, SPLICE_F_NONBLOCK));
        if ((size_t)len > SECRET_OUTPUT_MAX)
            return error_set(err, -EFBIG, "printed more than 1 MiB");
        if (events[2].revents || (moved < 0 && moved != -EAGAIN))
            return error_system(err, events[2].revents ? -ECANCELED : moved, "was cut short");
        if (has_ended && moved <= 0)
            return 0;
    }
    return error_set(err, -ETIMEDOUT, "did not end within %d s", TIMEOUT_S);
}

int secret_program_run(const struct config *config, const struct secret_binding *secret,
                       int gateway, struct error *err)
{
    int output[2] = { -1, -1 }, tether[2] = { -1, -1 };
    AUTO_CLOSE int file = memfd_create("secret", MFD_CLOEXEC);
    bool is_ready = file >= 0 && pipe2(output, O_CLOEXEC) == 0 && pipe2(tether, O_CLOEXEC) == 0;
    pid_t pid = is_ready ? start(config, secret, output[1], tether[0]) : -errno;
    int r = pid < 0 ? error_system(err, pid, "cannot start")
                    : collect(pid, output[0], file, gateway, err);
    int status = 0;
    if (pid > 0) {
        kill(-pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    }
    for (size_t i = 0; i < 2; i++) {
        fd_close(&output[i]);
        fd_close(&tether[i]);
    }
    if (r == 0 && status != 0)
        r = WIFSIGNALED(status)
                ? error_set(err, -EIO, "was killed by signal %d", WTERMSIG(status))
                : error_set(err, -EIO, "exited with status %d", WEXITSTATUS(status));
    return r < 0 ? r : take_fd(&file);
}
