#include "supervisor/run/agent.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/commands/command.h"
#include "supervisor/run/input_pipe.h"
#include "supervisor/sandbox/process_view.h"

int agent_prepare(struct agent *agent, struct runtime *runtime, const char *directory,
                  struct error *err)
{
    const char *workspace = runtime->processes->agent.workspace;
    bool is_inside = directory && path_is_within(directory, workspace);
    *agent = (struct agent){ .runtime = runtime, .directory = is_inside ? directory : workspace };
    int r = runtime_request_network(runtime, &agent->network, err);
    if (r < 0)
        return r;
    view_add_agent(&agent->view, runtime);
    view_add_host_sockets(&agent->view, &runtime->sockets, &runtime->config->agent->sockets);
    agent->broker.connections =
        (struct connections){ command_serve, &agent->shell, .limit = &shim_limit };
    r = shell_init(&agent->shell, runtime, &agent->view, err);
    if (r == 0)
        r = box_socket_open(&agent->broker, runtime->box_dir, SHIM_SOCKET_PATH, err);
    if (r == 0)
        r = view_add_trust(&agent->view, runtime, err);
    if (r == 0)
        r = desk_open(&agent->desk, &agent->shell, &agent->network.network, &agent->environment,
                      err);
    if (r < 0)
        return r;
    view_finish(&agent->view, runtime->landlock_abi);
    r = runtime_connect_network(runtime, &agent->network, err);
    if (r < 0)
        return r;
    struct sandbox_plan plan = { .view = &agent->view,
                                 .network = &agent->network.network,
                                 .directory = agent->directory };
    return workload_prepare(&agent->workload, runtime->launcher, &plan, err);
}

static bool is_of_secret_source(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->secret_program_count; i++)
        if (variable_matches_any(&config->secret_programs[i].secret_names, name))
            return true;
    return false;
}

/* The gateway's secrets are gone from Box's own environment by now. */
static void inherit_variables(const struct config *config, struct strings *environment)
{
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = string_copy_n(*entry, strcspn(*entry, "="));
        const char *value = getenv(name);
        if (value && variable_matches_any(&config->agent->inherit_env, name) &&
            !is_of_secret_source(config, name) && variable_can_be_inherited(name))
            strings_assign(environment, name, value);
    }
}

static int start(struct agent *agent, struct job *job, const struct strings *arguments,
                 const struct inheritance *inheritance, struct error *err)
{
    struct runtime *runtime = agent->runtime;
    const struct process *process = &runtime->processes->agent;
    AUTO_STRINGS struct strings variables = { 0 };
    struct strings *environment = &agent->environment;
    AUTO_STRINGS struct strings argv = { 0 };
    inherit_variables(runtime->config, environment);
    runtime_add_variables(runtime, NULL, &process->table->sockets, &variables);
    process_environment(process, &runtime->placeholders, &variables, agent->directory, environment);
    if (!strings_lookup(environment, "SHELL"))
        strings_assign(environment, "SHELL", runtime->shim);
    config_expand_command(process->table, &variables, &argv);
    strings_extend(&argv, arguments, 0);
    string_replace(&argv.items[0], string_copy(process->program.path));

    struct program program = { .path = process->program.path,
                               .argv = &argv,
                               .environment = environment,
                               .session = job_choose_session(job),
                               .inheritance = *inheritance };
    return workload_start(&agent->workload, &program,
                          (struct mediator_setup){ .rules = &runtime->rules }, err);
}

static int serve(struct agent *agent, struct job *job, struct input_pipe *input, struct error *err)
{
    enum {
        LAUNCHER,
        GATEWAY,
        SANDBOX,
        SIGNALS,
        BROKER,
        OPERATOR,
        INPUT,
        SOURCES = INPUT + INPUT_PIPE_EVENTS
    };
    struct runtime *runtime = agent->runtime;
    struct sandbox *sandbox = agent->workload.sandbox;
    struct pollfd events[SOURCES] = {
        [LAUNCHER] = { launcher_fd(runtime->launcher), POLLIN, 0 },
        [GATEWAY] = { egress_failure_fd(runtime->egress), POLLIN, 0 },
        [SANDBOX] = { sandbox_fd(sandbox), POLLIN, 0 },
        [SIGNALS] = { job->signals, POLLIN, 0 },
        [BROKER] = { agent->broker.listener, POLLIN, 0 },
        [OPERATOR] = { agent->desk.socket.listener, POLLIN, 0 },
    };
    for (int r = 0;;) {
        input_pipe_watch(input, &events[INPUT]);
        if (poll(events, SOURCES, -1) < 0)
            continue;
        if (events[LAUNCHER].revents)
            return error_set(err, -ECONNRESET, "the launcher died, and every sandbox with it");
        if (events[GATEWAY].revents)
            return egress_describe_failure(runtime->egress, err);
        if (events[SANDBOX].revents) {
            struct sandbox_event event;
            r = sandbox_next_event(sandbox, &event, err);
            if (r < 0 || event.has_ended)
                return r < 0 ? r : sandbox_exit_status(event.value);
            job_handle_stop(job, sandbox, event.value);
        }
        if (events[INPUT].revents || events[INPUT + 1].revents)
            input_pipe_advance(input);
        if (events[SIGNALS].revents)
            job_handle_signal(job, sandbox);
        if ((events[OPERATOR].revents && (r = box_socket_accept(&agent->desk.socket, err)) < 0) ||
            (events[BROKER].revents && (r = box_socket_accept(&agent->broker, err)) < 0))
            return r;
    }
}

int agent_run(struct agent *agent, struct job *job, const struct strings *arguments,
              const struct inheritance *inheritance, struct error *err)
{
    struct inheritance given = *inheritance;
    AUTO(input_pipe_done) struct input_pipe input;
    int r = input_pipe_init(&input, &given, err);
    if (r == 0)
        r = start(agent, job, arguments, &given, err);
    return r < 0 ? r : serve(agent, job, &input, err);
}

void agent_done(struct agent *agent)
{
    if (!agent->runtime)
        return;
    workload_done(&agent->workload);
    /* An order in hand still gets its reply. */
    box_socket_close(&agent->desk.socket, SHUT_RD);
    strings_done(&agent->environment);
    shell_stop(&agent->shell);
    box_socket_close(&agent->broker, SHUT_RDWR);
    shell_done(&agent->shell);
    runtime_close_network(agent->runtime, &agent->network);
    view_done(&agent->view);
}
