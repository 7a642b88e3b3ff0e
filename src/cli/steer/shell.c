/* Starts the box's own `bash` alias, as the agent would, with the agent's variables. */
#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "cli/choice.h"
#include "cli/steer/client.h"
#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/sys/spawn.h"
#include "supervisor/run/self.h"

enum {
    COPY_BYTES = 64 * KIB
};

/* Returns whether there may be more. */
static bool copy_some(int from, int to)
{
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, COPY_BYTES, 1);
    ssize_t len = read(from, bytes, COPY_BYTES);
    return len > 0 && file_write_all(to, slice_of(bytes, (size_t)len)) == 0;
}

/* What is left running in the box must not keep the operator's terminal, where it could read keys
 * or imitate a question. The alias makes a new terminal for an interactive shell, and any other
 * gets a pipe in its place. */
static int run_without_terminal(const struct spawn *spawn, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, -errno, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0], given = ends[1];
    int fds[] = { isatty(STDIN_FILENO) ? SPAWN_DEV_NULL : STDIN_FILENO,
                  isatty(STDOUT_FILENO) ? given : STDOUT_FILENO,
                  isatty(STDERR_FILENO) ? given : STDERR_FILENO };
    int terminal = isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;
    pid_t alias = spawn_start(spawn, fds, ARRAY_LEN(fds));
    if (alias < 0)
        return error_system(err, alias, "cannot start %s", spawn->path);
    AUTO_CLOSE int end = pidfd_open(alias, 0);
    struct pollfd events[] = { { end, POLLIN, 0 }, { output, POLLIN, 0 } };
    while (end >= 0 && !events[0].revents)
        if (poll(events, ARRAY_LEN(events), -1) > 0 && events[1].revents &&
            !copy_some(output, terminal))
            events[1].fd = -1;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(alias, &status, 0));
    return sandbox_exit_status(status);
}

static int start(const struct config *config, const struct strings *arguments, struct error *err)
{
    AUTO_STRINGS struct strings reply = { 0 }, environment = { 0 }, argv = { 0 };
    /* The alias hands over all that it holds, and the box gets no more here than from `box run`. */
    int r = self_take_standard_streams(&(struct inheritance){ 0 }, err);
    if (r < 0)
        return r;
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return error_system(err, -errno, "cannot close the other descriptors");
    AUTO_CLOSE int box = client_order(config->box_dir, OPERATOR_SHELL, NULL, &reply, err);
    if (box < 0)
        return box;
    strings_extend(&environment, &reply, 1);
    if (getenv("TERM"))
        strings_assign(&environment, "TERM", getenv("TERM"));
    AUTO_FREE char *alias = path_join(config->box_dir, "bin/bash"), *here = realpath(".", NULL);
    strings_add(&argv, "bash");
    strings_extend(&argv, arguments, 0);
    if (!(here && path_is_within(here, reply.items[0])) && chdir(reply.items[0]) < 0)
        return error_system(err, -errno, "cannot enter %s", reply.items[0]);

    bool has_terminal = isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO);
    if (has_terminal && (arguments->count > 0 || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)))
        return run_without_terminal(
            &(struct spawn){ .path = alias, .argv = argv.items, .environment = environment.items },
            err);
    execve(alias, argv.items, environment.items);
    return error_system(err, -errno, "cannot start %s", alias);
}

static int run(struct verb_call *call, struct error *err)
{
    return choice_load_box(call, config_load_for_authoring, err)
               ?: start(call->config, &call->words, err);
}

const struct verb verb_shell = {
    .name = "shell",
    .arguments = CHOICE_ARGUMENTS " [-- ARG...]",
    .summary = "Open a running box's shell beside the agent",
    .details = CHOICE_DETAILS
    "\nEach ARG goes to bash, as in `box shell -- -c 'npm test'`. The shell has the\n"
    "agent's variables and none of yours, and the policy decides what it does.\n",
    .grammar = TAKES_BOX | TAKES_COMMAND,
    .run = run,
};
