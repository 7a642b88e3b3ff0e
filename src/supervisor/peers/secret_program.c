#include "supervisor/peers/secret_program.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"
#include "lib/sys/thread.h"
#include "lib/wire/gateway.h"
#include "lib/wire/message.h"
#include "lib/wire/reaper.h"
#include "policy/temporal/table.h"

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

/* A box-reaper, which ends what its program has left running once `socket` is closed. */
struct reaper {
    struct reaper *next;
    pid_t pid;
    int socket;
};

static pthread_mutex_t reapers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct reaper *reapers;

static void reaper_free(struct reaper *reaper)
{
    fd_close(&reaper->socket);
    TEMP_FAILURE_RETRY(waitpid(reaper->pid, NULL, 0));
    free(reaper);
}

/* A daemon serves the later runs of its program, which then need no password again. */
static void keep(struct reaper *reaper)
{
    AUTO_LOCK(&reapers_lock);
    reaper->next = reapers;
    reapers = reaper;
    for (struct reaper **link = &reaper->next, *old; (old = *link);) {
        if (poll(&(struct pollfd){ old->socket, POLLIN, 0 }, 1, 0) > 0) {
            *link = old->next;
            reaper_free(old);
        } else {
            link = &old->next;
        }
    }
}

void secret_programs_end(void)
{
    for (struct reaper *reaper; (reaper = reapers); reaper_free(reaper))
        reapers = reaper->next;
}

static pid_t start(const struct config *config, const struct secret_binding *secret,
                   const char *reaper_path, int socket, int output)
{
    const struct secret_program *program = &config->secret_programs[secret->program];
    AUTO_STRINGS struct strings argv = { 0 }, environment = { 0 };
    strings_add(&argv, reaper_path);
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
    int fds[] = { socket, output, SPAWN_DEV_NULL };
    return spawn_start(&spawn, fds, ARRAY_LEN(fds));
}

/* Its end is the program's and not the pipe's, which an agent that it started may keep open. */
static int collect(int socket, int pipe, int file, int gateway, struct error *err)
{
    struct pollfd events[] = { { pipe, POLLIN, 0 },
                               { socket, POLLIN, 0 },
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
    AUTO_FREE char *reaper_path = NULL;
    int r = helper_locate("launcher", "box-reaper", &reaper_path, err);
    if (r < 0)
        return error_wrap(err, r, "cannot start");
    int output[2] = { -1, -1 }, theirs = -1;
    AUTO_CLOSE int file = memfd_create("secret", MFD_CLOEXEC), socket = -1;
    bool is_ready =
        file >= 0 && pipe2(output, O_CLOEXEC) == 0 && socket_pair(&socket, &theirs) == 0;
    pid_t pid = is_ready ? start(config, secret, reaper_path, theirs, output[1]) : -errno;
    AUTO_CLOSE int reading = output[0], writing __attribute__((unused)) = output[1];
    fd_close(&theirs);
    if (pid < 0)
        return error_system(err, pid, "cannot start");
    struct reaper *reaper = NEW(struct reaper);
    *reaper = (struct reaper){ .pid = pid, .socket = take_fd(&socket) };
    r = collect(reaper->socket, reading, file, gateway, err);
    struct reaper_report report = { 0 };
    if (r == 0 && read(reaper->socket, &report, sizeof(report)) != sizeof(report))
        report.status = -EPIPE;
    (report.is_staying ? keep : reaper_free)(reaper);
    if (report.status < 0)
        return error_system(err, report.status, "cannot start");
    AUTO_FREE char *end = spawn_describe_end(report.status);
    if (report.status != 0)
        return error_set(err, -EIO, "%s", end);
    return r < 0 ? r : take_fd(&file);
}
