#include "supervisor/commands/command.h"

#include <unistd.h>

#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/peers/mcp/alias.h"

static bool is_python(const char *alias)
{
    return text_starts_with(alias, "python");
}

/* Returns the path of the system's interpreter, or NULL if there is none. */
static const char *choose_in_shell(const struct shell *shell, const char *alias,
                                   struct strings *argv)
{
    /* Python finds its library from argv[0], and would search PATH for a bare name. */
    if (is_python(alias)) {
        strings_add(argv, shell->python ?: alias);
        return shell->python;
    }
    /* As `sh`, bash follows POSIX, as a caller of `sh` expects. */
    strings_add(argv, text_equal(alias, "sh") ? "sh" : "bash");
    strings_split(argv, "--norc --noprofile", ' ');
    return shell->bash;
}

/* For a script, the kernel reports the script's path, and passes it after the `#!` line's words. */
static const char *path_of_program(const struct shim_request *request)
{
    const struct strings *argv = &request->argv;
    for (size_t i = 1; argv->items[0][0] == '/' && i < argv->count && i <= 2; i++)
        if (text_equal(argv->items[i], request->typed_path))
            return argv->items[0];
    return request->typed_path;
}

/* Returns a path, or a name to look for on PATH. */
static const char *choose_in_environment(const struct runtime *runtime, const char *alias,
                                         const struct shim_request *request, struct strings *argv)
{
    if (text_equal(alias, ANY_PROGRAM_ALIAS)) {
        strings_add(argv, request->argv.items[0]);
        return path_of_program(request);
    }
    /* A harness that finds the alias takes zsh to be installed. */
    AUTO_FREE char *zsh = text_equal(alias, "zsh") ? system_program_path(alias) : NULL;
    const char *name = text_equal(alias, "zsh") && !zsh ? "bash" : alias;
    strings_add(argv, name);
    /* The operator's own start-up files are closed, and each command would be told so. */
    if (text_equal(name, "bash") &&
        text_equal(runtime->processes->agent.canonical_home, runtime->config->home))
        strings_split(argv, "--norc --noprofile", ' ');
    return name;
}

/* Among the commands, the next program of an alias's name takes its place. */
static void drop_aliases_from_path(const struct runtime *runtime, struct strings *environment)
{
    AUTO_STRINGS struct strings directories = { 0 }, kept = { 0 };
    strings_split(&directories, strings_lookup(environment, "PATH"), ':');
    for (size_t i = 0; i < directories.count; i++)
        if (!text_equal(directories.items[i], runtime->box_dir->bin.path))
            strings_add(&kept, directories.items[i]);
    AUTO_FREE char *path = strings_join(&kept, ":");
    strings_assign(environment, "PATH", path);
}

static void add_defaults(struct strings *environment, const struct strings *defaults)
{
    for (size_t i = 0; i < defaults->count; i++) {
        AUTO_FREE char *name = string_copy_n(defaults->items[i], strcspn(defaults->items[i], "="));
        if (!strings_lookup(environment, name))
            strings_add(environment, defaults->items[i]);
    }
}

static void build_environment(const struct shell *shell, const struct shim_request *request,
                              const struct egress_command *requests, struct strings *environment)
{
    const struct runtime *runtime = shell->runtime;
    runtime_add_variables(runtime, requests, &runtime->config->shell_sockets, environment);
    strings_assign(environment, "USER", shell->user ?: "strands-box");
    if (!shell->environment)
        strings_assign(environment, "PYTHONPATH", SHELL_PYTHON_PATH);
    for (size_t i = 0; i < request->environment.count; i++) {
        const char *entry = request->environment.items[i];
        if ((shell->environment || !variable_is_hook(entry)) && !variable_is_set_by_box(entry))
            strings_add(environment, entry);
    }
    AUTO_STRINGS struct strings defaults = { 0 };
    strings_extend(&defaults, &runtime->placeholders, 0);
    strings_assign(&defaults, "HOME", runtime->processes->agent.home);
    strings_assign(&defaults, "PATH", runtime->processes->agent.search_path);
    add_defaults(environment, &defaults);
    if (shell->environment)
        drop_aliases_from_path(runtime, environment);
}

static struct inheritance with_standard_streams_only(struct inheritance offered)
{
    struct inheritance kept = offered;
    kept.fd_count = 0;
    for (size_t i = 0; i < offered.fd_count; i++)
        if (offered.fd_numbers[i] <= STDERR_FILENO)
            inheritance_add_fd(&kept, offered.fds[i], offered.fd_numbers[i]);
    return kept;
}

static int start(struct command *command, const char *alias, struct shim_request *request,
                 const struct egress_command *requests, struct error *err)
{
    struct shell *shell = command->shell;
    int r = shell_prepare(shell, &command->workload, err);
    if (r < 0)
        return r;
    AUTO_STRINGS struct strings argv = { 0 };
    const char *path = shell->environment
                           ? choose_in_environment(shell->runtime, alias, request, &argv)
                           : choose_in_shell(shell, alias, &argv);
    if (!path)
        return error_set(err, -ENOENT, "python3 is not installed");
    strings_extend(&argv, &request->argv, 1);

    struct strings *environment = &command->environment;
    build_environment(shell, request, requests, environment);
    /* bash sets PWD itself, and would check one that it was given with a call for each name. */
    if (is_python(alias) || text_equal(alias, ANY_PROGRAM_ALIAS))
        strings_assign(environment, "PWD", request->directory);
    struct program program = {
        .path = path,
        .argv = &argv,
        .environment = environment,
        .directory = request->directory,
        .session = request->has_new_terminal ? SESSION_TERMINAL : SESSION_OWN,
        .inheritance = shell->environment ? request->inheritance
                                          : with_standard_streams_only(request->inheritance)
    };
    struct mediator_setup setup = { .rules = &shell->runtime->rules,
                                    .command = requests,
                                    .traceparent = command->traceparent,
                                    .search_path = shell->runtime->processes->agent.search_path,
                                    .hooks = command_hooks(command) };
    return workload_start(&command->workload, &program, setup, err);
}

static void run(struct shell *shell, const char *alias, int socket, struct shim_request *request)
{
    struct command command = { .shell = shell,
                               .socket = socket,
                               .text = strings_join(&request->argv, " "),
                               .traceparent =
                                   strings_lookup(&request->environment, "TRACEPARENT") };
    command.awaits_interpreter = !text_equal(alias, ANY_PROGRAM_ALIAS);
    command.stand_ins = (struct connections){ spawn_serve, &command, .limit = &shim_limit };
    struct egress_command *requests = egress_command_new(
        inheritance_find_fd(&request->inheritance, STDERR_FILENO), command.traceparent);

    requests->text = string_copy(command.text);
    roster_enter(&command);

    struct error err;
    struct suspendable member = { 0 };
    suspension_add(&member);
    int status = start(&command, alias, request, requests, &err);
    shim_request_close_fds(request);
    bool has_started = status == 0;
    if (has_started)
        status = shim_attend(socket, command.workload.sandbox, &member, &err);
    suspension_remove(&member);
    /* Its parent is the sandbox's PID 1, which has just told how it ended. */
    if (status >= 0 && command.first_process > 0)
        outcomes_settle_latest(&shell->outcomes, command.first_process, sandbox_exit_status(status),
                               SIZE_MAX);

    /* Whatever the agent does next must find the tools gone and every outcome in the history. */
    if (command.workload.sandbox)
        sandbox_kill(command.workload.sandbox);
    bool may_go_on = has_started && shell->environment;
    if (!may_go_on)
        connections_stop(&command.stand_ins, SHUT_RDWR);
    outcomes_settle_dead(&shell->outcomes, may_go_on ? NULL : &command, NULL);
    /* This waits for the gateway's refusals to be printed, which belong to the command's output. */
    egress_command_close_stderr(requests);
    if (status < 0)
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: %s", err.text);
    else
        shim_answer(socket, SHIM_ENDED, status);

    /* What it has left in the background keeps its mediator, its tools and its token. */
    if (may_go_on) {
        mediator_wait_for_processes(command.workload.mediator);
        connections_stop(&command.stand_ins, SHUT_RDWR);
    }
    workload_done(&command.workload);
    egress_command_free(requests);
    /* A hook may still have been at work for a process that was killed. */
    outcomes_settle_dead(&shell->outcomes, &command, NULL);
    roster_leave(&command);
    strings_done(&command.environment);
    free(command.text);
}

static bool impose_limits(const struct shell_limits *limits, int socket,
                          struct shim_request *request)
{
    if (memcmp(limits, &(struct shell_limits){ 0 }, sizeof(*limits)) == 0)
        return true;
    shim_request_done(request);
    struct buffer body = { .data = (uint8_t *)limits, .len = sizeof(*limits) };
    return message_send(socket, SHIM_METER, &body, NULL, 0) == 0 &&
           shim_request_receive(socket, SHIM_RUN_ALIAS, request);
}

void command_serve(void *context, int socket)
{
    struct shell *shell = context;
    const struct config *config = shell->runtime->config;
    AUTO_SHIM_REQUEST struct shim_request request = { 0 };
    if (!shim_request_receive(socket, SHIM_RUN_ALIAS, &request))
        return;
    AUTO_FREE char *alias = string_copy(path_last_name(request.own_path));
    if (!text_is_one_of(alias, "bash sh zsh python python3") &&
        !(config->runs_any_program && text_equal(alias, ANY_PROGRAM_ALIAS)))
        mcp_alias_run(shell->runtime, socket, &request);
    else if (impose_limits(&config->shell_limits, socket, &request))
        run(shell, alias, socket, &request);
}
