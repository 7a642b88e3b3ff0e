#include "config/process.h"

#include <errno.h>

#include "config/judge.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static int judge_workspace(const struct judge *judge, struct process *process,
                           const char *otherwise)
{
    const struct config *config = judge->config;
    const char *declared = process->table->workspace ? process->table->workspace : otherwise;
    const char *path = process->workspace = realpath(declared, NULL);
    mode_t type = path ? file_type(path) : 0;
    if (!type)
        return error_system(judge->err, -errno, "workspace %s is not there", declared);
    if (type != S_IFDIR)
        return error_set(judge->err, -ENOTDIR, "workspace %s is not a directory", path);
    if (process->table->kind == PROCESS_AGENT && text_equal(path, config->home))
        return error_set(
            judge->err, -EPERM,
            "workspace %s is your home directory; name a project's directory in `workspace`", path);
    if (path_is_within(path, config->box_dir))
        return error_set(judge->err, -EPERM, "workspace %s is inside `box_dir` %s", path,
                         config->box_dir);
    return 0;
}

static int judge_home(const struct judge *judge, struct process *process)
{
    const struct config *config = judge->config;
    const char *declared = strings_lookup(&process->table->env, "HOME");
    process->home = string_copy(declared ? declared : config->home_as_given);
    process->canonical_home =
        declared ? path_resolve_existing(declared) : string_copy(config->home);
    if (path_is_within(process->canonical_home, config->box_dir))
        return error_set(judge->err, -EPERM, "HOME %s is inside `box_dir` %s", process->home,
                         config->box_dir);
    if (declared && path_is_within(config->box_dir, process->canonical_home))
        return error_set(judge->err, -EPERM, "`env.HOME` %s encloses `box_dir` %s", declared,
                         config->box_dir);
    return 0;
}

static int judge_process(const struct judge *judge, const struct process_table *table,
                         const char *default_workspace, struct process *process)
{
    const struct config *config = judge->config;
    const char *path = declared_search_path(table);
    process->table = table;
    /* An empty element of PATH would mean the working directory. */
    process->search_path =
        table->kind == PROCESS_AGENT
            ? string_format("%s/bin%s%s", config->box_dir, *path ? ":" : "", path)
            : string_copy(path);
    int r = judge_workspace(judge, process, default_workspace) ?: judge_home(judge, process);
    if (r == 0 && (r = judge_grants(judge, process)) < 0)
        return r;
    if (r == 0)
        r = judge_program(judge, process);
    if (r == 0)
        return 0;
    return error_set(judge->err, r, "%s (`%s`, %s:%u)", judge->err->text, table->title,
                     config->file_as_typed, table->line);
}

static int judge_target(const struct config *config, const struct telemetry_target *target,
                        struct error *err)
{
    if (target->kind != TARGET_FILE)
        return 0;
    AUTO_FREE char *path = path_resolve_existing(target->destination);
    AUTO_FREE char *private = path_join(config->box_dir, "private");
    if (path_is_within(path, config->box_dir) && !path_is_beneath(path, private))
        error_describe(err,
                       "%s is inside the box directory %s but outside its private tree, where a "
                       "process could truncate it",
                       path, config->box_dir);
    else if (text_equal(path, config->file.path) ||
             (config->policy.path && text_equal(path, config->policy.path)))
        error_describe(err, "%s is a file that this box is loaded from", path);
    else
        return 0;
    return error_set(err, -EPERM, "invalid `[telemetry.%s]` target: %s (%s:%u)", target->name,
                     err->text, config->file_as_typed, target->line);
}

static void resolve_operator_path(struct strings *resolved)
{
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, declared_search_path(NULL), ':');
    for (size_t i = 0; i < directories.count; i++) {
        if (directories.items[i][0] != '/')
            continue;
        strings_add_owned(resolved, path_tidy(directories.items[i]));
        strings_add_owned(resolved, path_resolve_existing(directories.items[i]));
    }
}

const struct process *processes_next(const struct processes *all, const struct process *process)
{
    if (process == &all->agent)
        return all->tools ?: all->servers;
    if (all->tools && process == &all->tools[all->tool_count - 1])
        return all->servers;
    return all->servers && process == &all->servers[all->server_count - 1] ? NULL : process + 1;
}

static int judge_all(const struct config *config, bool only_servers, struct processes *processes,
                     struct error *err)
{
    credential_stores_find(config, &processes->credential_stores);
    processes->operator_home = config->home;
    processes->runs_any_program = config->runs_any_program;
    struct judge judge = { .config = config,
                           .credential_stores = &processes->credential_stores,
                           .err = err };
    if (config->server_count > 0)
        resolve_operator_path(&judge.server_search_path);

    static const struct process_table no_agent = { .kind = PROCESS_SERVER };
    processes->agent.table = config->agent ?: &no_agent;
    int r = only_servers ? judge_workspace(&judge, &processes->agent, ".")
                         : judge_process(&judge, processes->agent.table, ".", &processes->agent);
    const char *workspace = processes->agent.workspace;
    for (size_t i = 0; r == 0 && !only_servers && i < config->tool_count; i++) {
        const struct process_table *tool = &config->tools[i];
        if (program_is_installed(tool))
            r = judge_process(&judge, tool, workspace,
                              ARRAY_APPEND(processes->tools, processes->tool_count));
        else
            strings_add_owned(
                &processes->left_out,
                string_format("%s left out: %s not found", tool->title, tool->command.items[0]));
    }
    for (size_t i = 0; r == 0 && i < config->server_count; i++)
        r = judge_process(&judge, &config->servers[i], workspace,
                          ARRAY_APPEND(processes->servers, processes->server_count));
    FOR_EACH_PROCESS(process, processes)
        r = r ?: judge_granted_links(&judge, processes, process);
    if (r == 0 && !only_servers)
        r = judge_toolchains(&judge, processes);
    for (size_t i = 0; r == 0 && i < config->secret_program_count; i++)
        r = judge_secret_source(&judge, &config->secret_programs[i], processes);
    for (size_t i = 0; r == 0 && i < config->target_count; i++)
        r = judge_target(config, &config->targets[i], err);
    strings_done(&judge.server_search_path);
    return r;
}

int processes_judge(const struct config *config, struct processes *processes, struct error *err)
{
    if (!config->agent)
        return error_set(err, -EINVAL, "no workload to run: %s has no `[agent]` table",
                         config->file_as_typed);
    return judge_all(config, false, processes, err);
}

int processes_judge_servers(const struct config *config, struct processes *processes,
                            struct error *err)
{
    return judge_all(config, true, processes, err);
}

static void program_file_done(struct program_file *file)
{
    free(file->path);
    free(file->canonical);
}

static void process_done(struct process *process)
{
    program_file_done(&process->program);
    for (size_t i = 0; i < process->interpreter_count; i++)
        program_file_done(&process->interpreters[i]);
    for (size_t i = 0; i < process->grant_count; i++)
        free(process->grants[i].path);
    free(process->interpreters);
    free(process->grants);
    free(process->workspace);
    free(process->home);
    free(process->canonical_home);
    free(process->search_path);
    strings_done(&process->read_only);
    strings_done(&process->credential_reads);
    strings_done(&process->warnings);
}

void processes_done(struct processes *processes)
{
    FOR_EACH_PROCESS(process, processes)
        process_done((struct process *)process);
    for (size_t i = 0; i < processes->toolchain_count; i++) {
        free(processes->toolchains[i].canonical);
        strings_done(&processes->toolchains[i].way);
    }
    free(processes->toolchains);
    free(processes->tools);
    strings_done(&processes->left_out);
    strings_done(&processes->secret_source_code);
    free(processes->servers);
    strings_done(&processes->credential_stores);
    *processes = (struct processes){ 0 };
}

static void overlay(struct strings *environment, const struct strings *layer)
{
    for (size_t i = 0; layer && i < layer->count; i++) {
        AUTO_FREE char *name = string_copy_n(layer->items[i], strcspn(layer->items[i], "="));
        strings_assign(environment, name, &layer->items[i][strlen(name) + 1]);
    }
}

void process_environment(const struct process *process, const struct strings *placeholders,
                         const struct strings *box_variables, const char *directory,
                         struct strings *environment)
{
    overlay(environment, placeholders);
    strings_assign(environment, "HOME", process->home);
    overlay(environment, &process->table->env);
    overlay(environment, box_variables);
    strings_assign(environment, "PATH", process->search_path);
    strings_assign(environment, "USER", "strands-box");
    strings_assign(environment, "PWD", directory);
}
