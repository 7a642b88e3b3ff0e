#include "supervisor/commands/command.h"

#include <unistd.h>

#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* `word` is the program's argv[0]: as `sh`, bash follows POSIX, as a caller of `sh` expects. */
static const struct alias {
    const char *name;
    const char *word;
    bool is_python;
} aliases[] = {
    { "bash", "bash", false }, { "sh", "sh", false },     { "zsh", "bash", false },
    { "python", NULL, true },  { "python3", NULL, true },
};

static void build_argv(const struct alias *alias, const char *path, const struct strings *given,
                       struct strings *argv)
{
    /* Python finds its library from argv[0], and would search PATH for a bare name. */
    strings_add(argv, alias->is_python ? path : alias->word);
    if (!alias->is_python)
        strings_split(argv, "--norc --noprofile", ' ');
    strings_extend(argv, given, 1);
}

static void add_defaults(struct strings *environment, const struct strings *defaults)
{
    for (size_t i = 0; i < defaults->count; i++) {
        AUTO_FREE char *name = string_copy_n(defaults->items[i], strcspn(defaults->items[i], "="));
        if (!strings_lookup(environment, name))
            strings_add(environment, defaults->items[i]);
    }
}

static void build_environment(const struct runtime *runtime, const struct shim_request *request,
                              const struct egress_command *requests, struct strings *environment)
{
    runtime_add_variables(runtime, requests, environment);
    strings_assign(environment, "USER", "strands-box");
    strings_assign(environment, "PYTHONPATH", SHELL_PYTHON_PATH);
    for (size_t i = 0; i < request->environment.count; i++) {
        const char *entry = request->environment.items[i];
        if (!variable_is_hook(entry) && !variable_is_set_by_box(entry))
            strings_add(environment, entry);
    }
    AUTO_STRINGS struct strings defaults = { 0 };
    strings_extend(&defaults, &runtime->placeholders, 0);
    strings_assign(&defaults, "HOME", runtime->processes->agent.home);
    strings_assign(&defaults, "PATH", runtime->processes->agent.search_path);
    add_defaults(environment, &defaults);
}

static int start(struct command *command, const struct alias *alias, struct shim_request *request,
                 const struct egress_command *requests, const struct mediator_hooks *hooks,
                 struct error *err)
{
    struct shell *shell = command->shell;
    int r = shell_prepare(shell, &command->workload, err);
    if (r < 0)
        return r;
    const char *path = alias->is_python ? shell->python : shell->bash;
    if (!path)
        return error_set(err, -ENOENT, "python3 is not installed");

    AUTO_STRINGS struct strings argv = { 0 };
    struct strings *environment = &command->environment;
    build_argv(alias, path, &request->argv, &argv);
    build_environment(shell->runtime, request, requests, environment);
    /* bash sets PWD itself, and would check one that it was given with a call for each name. */
    if (alias->is_python)
        strings_assign(environment, "PWD", request->directory);
    struct program program = { .path = path,
                               .argv = &argv,
                               .environment = environment,
                               .directory = request->directory,
                               .session =
                                   request->has_new_terminal ? SESSION_TERMINAL : SESSION_OWN,
                               .inheritance = request->inheritance };
    struct mediator_setup setup = { .rules = &shell->runtime->rules,
                                    .traceparent = command->traceparent,
                                    .search_path = shell->runtime->processes->agent.search_path,
                                    .hooks = hooks };
    pthread_mutex_lock(&command->starting);
    r = workload_start(&command->workload, &program, setup, err);
    pthread_mutex_unlock(&command->starting);
    return r;
}

static void run(struct shell *shell, const struct alias *alias, int socket,
                struct shim_request *request)
{
    struct runtime *runtime = shell->runtime;
    struct command command = { .shell = shell,
                               .starting = PTHREAD_MUTEX_INITIALIZER,
                               .text = strings_join(&request->argv, " "),
                               .traceparent =
                                   strings_lookup(&request->environment, "TRACEPARENT") };
    outcomes_init(&command.outcomes, runtime->enforcer);
    connections_init(&command.stand_ins, spawn_serve, &command);
    struct mediator_hooks hooks = command_hooks(&command);
    struct egress_command *requests = egress_register_command(
        runtime->egress, inheritance_find_fd(&request->inheritance, STDERR_FILENO),
        command.traceparent);

    struct error err;
    int status = start(&command, alias, request, requests, &hooks, &err);
    shim_request_close_fds(request);
    if (status == 0)
        status = shim_attend(socket, command.workload.sandbox, NULL, &err);

    /* Whatever the agent does next must find the tools gone and every outcome in the history. */
    if (command.workload.sandbox)
        sandbox_kill(command.workload.sandbox);
    connections_stop(&command.stand_ins);
    outcomes_settle_all(&command.outcomes);
    /* This waits for the gateway's refusals to be printed, which belong to the command's output. */
    egress_unregister_command(runtime->egress, requests);
    if (status < 0)
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: %s", err.text);
    else
        shim_answer(socket, SHIM_ENDED, status);

    workload_done(&command.workload);
    /* A hook may still have been at work for a process that was killed. */
    outcomes_settle_all(&command.outcomes);
    strings_done(&command.environment);
    free(command.text);
}

bool command_run(struct shell *shell, int socket, struct shim_request *request)
{
    for (size_t i = 0; i < ARRAY_LEN(aliases); i++) {
        if (text_equal(aliases[i].name, path_last_name(request->own_path))) {
            run(shell, &aliases[i], socket, request);
            return true;
        }
    }
    return false;
}
