#include "supervisor/commands/tool.h"

#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "supervisor/files/terminal.h"
#include "supervisor/sandbox/process_view.h"

static int choose_network(struct tool *tool, const struct process_table *table,
                          const struct network **ret, struct error *err)
{
    *ret = NULL;
    if (table->native_egress)
        return 0;
    if (table->kind != PROCESS_SERVER)
        return runtime_shared_network(tool->runtime, ret, err);
    *ret = &tool->own_network.network;
    int r = runtime_request_network(tool->runtime, &tool->own_network, err);
    return r < 0 ? r : runtime_connect_network(tool->runtime, &tool->own_network, err);
}

static int prepare(struct tool *tool, const struct tool_launch *launch, struct error *err)
{
    struct sandbox_plan plan = { .view = &tool->view,
                                 .directory = launch->directory,
                                 .is_repeated = launch->process->table->kind != PROCESS_SERVER };
    int r = process_recheck(launch->process, err);
    if (r == 0)
        r = choose_network(tool, launch->process->table, &plan.network, err);
    if (r < 0)
        return r;
    view_add_tool(&tool->view, tool->runtime, launch->process, launch->program, launch->directory);
    view_add_host_sockets(&tool->view, &tool->runtime->sockets, &launch->process->table->sockets);
    if (plan.network && (r = view_add_trust(&tool->view, tool->runtime, err)) < 0)
        return r;
    view_finish(&tool->view, tool->runtime->landlock_abi);
    tool->view.mediates_terminal = terminal_find(&launch->inheritance) >= 0;
    return workload_prepare(&tool->workload, tool->runtime->launcher, &plan, err);
}

/* A script's name for itself is the path that it was run by, so that one is used while it holds. */
static const char *path_to_run(const struct tool_launch *launch)
{
    const struct program_file *program = launch->program;
    if (program != &launch->process->program || launch->process->interpreter_count == 0)
        return program->canonical;
    AUTO_FREE char *now = realpath(program->path, NULL);
    return now && text_equal(now, program->canonical) ? program->path : program->canonical;
}

int tool_start(struct tool *tool, struct runtime *runtime, const struct tool_launch *launch,
               struct error *err)
{
    const struct process *process = launch->process;
    *tool = (struct tool){ .runtime = runtime, .own_network = BOX_NETWORK_NONE };
    int r = prepare(tool, launch, err);
    if (r < 0)
        return r;

    AUTO_STRINGS struct strings variables = { 0 };
    if (process->table->native_egress) {
        telemetry_record_native_egress(runtime->telemetry, process->table->name,
                                       launch->traceparent);
        host_sockets_add_variables(&runtime->sockets, &process->table->sockets, &variables);
    } else {
        int errors = inheritance_find_fd(&launch->inheritance, STDERR_FILENO);
        tool->requests = egress_command_new(errors, launch->traceparent);
        runtime_add_variables(runtime, tool->requests, &process->table->sockets, &variables);
    }
    AUTO_STRINGS struct strings environment = { 0 };
    AUTO_STRINGS struct strings argv = { 0 };
    process_environment(process, &runtime->placeholders, &variables, launch->directory,
                        &environment);
    if (process->table->kind == PROCESS_AGENT)
        strings_assign(&environment, "PATH",
                       process->search_path + strlen(runtime->box_dir->bin.path) + 1);
    else
        config_expand_command(process->table, &variables, &argv);
    for (size_t i = 0; i < argv.count; i++)
        if (config_is_wildcard(process->table, i))
            string_replace(&argv.items[i], string_copy(launch->arguments->items[i]));
    if (process->table->kind != PROCESS_SERVER)
        strings_extend(&argv, launch->arguments, 0);
    if (launch->variables.offered &&
        (r = tool_inherit_variables(process->table, launch->variables, &environment, err)) < 0)
        return r;

    if (tool->requests)
        tool->requests->text = strings_join(&argv, " ");
    struct program program = { .path = path_to_run(launch),
                               .argv = &argv,
                               .environment = &environment,
                               .inheritance = launch->inheritance };
    struct mediator_setup setup = { .rules = &runtime->rules,
                                    .command = tool->requests,
                                    .traceparent = launch->traceparent };
    return workload_start(&tool->workload, &program, setup, err);
}

void tool_done(struct tool *tool)
{
    if (!tool->runtime)
        return;
    workload_done(&tool->workload);
    egress_command_free(tool->requests);
    runtime_close_network(tool->runtime, &tool->own_network);
    view_done(&tool->view);
    *tool = (struct tool){ 0 };
}
