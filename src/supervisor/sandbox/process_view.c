#include "supervisor/sandbox/process_view.h"

#include "config/disclosure.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/shim.h"
#include "supervisor/sandbox/environment_view.h"
#include "supervisor/sandbox/system_view.h"

static unsigned access_of(const struct grant *grant, bool runs_what_it_reads)
{
    switch (grant->list) {
    case LIST_READ:
    case LIST_READ_FILE:
        runs_what_it_reads |= text_is_one_of(grant->path, "/lib /lib64 /usr/lib /usr/lib64");
        return ACCESS_READ_TREE | (runs_what_it_reads ? ACCESS_EXEC : 0);
    case LIST_WRITE:
    case LIST_WRITE_FILE:
        return ACCESS_STAT | ACCESS_WRITE;
    case LIST_LIST:
        return ACCESS_STAT | ACCESS_LIST;
    case LIST_METADATA:
        return ACCESS_STAT;
    case LIST_EXEC:
        return ACCESS_RUN_FILE;
    default:
        return 0;
    }
}

static void add_grants(struct view *view, const struct process *process, bool runs_what_it_reads)
{
    bool decided = process->table->native_policy;
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        bool is_denied = grant->list == LIST_DENY;
        view_add(view, (struct region){ .path = grant->path,
                                        .kind = is_denied ? REGION_DENIED : REGION_HOST,
                                        .is_directory = grant->is_directory,
                                        .access = access_of(grant, runs_what_it_reads),
                                        .decided = decided && !is_denied,
                                        .follows_name = grant->list == LIST_READ_FILE ||
                                                        grant->list == LIST_WRITE_FILE,
                                        .is_granted = true });
    }
    const struct path_list *kept = &process->table->lists[LIST_DENY_WRITE];
    for (size_t i = 0; i < kept->count; i++)
        view_add(view, (struct region){ .path = kept->entries[i].path,
                                        .is_directory = true,
                                        .access = ACCESS_STAT,
                                        .decided = decided,
                                        .is_granted = true,
                                        .stays_read_only = true });
    for (size_t i = 0; i < process->read_only.count; i++)
        view_add(view, (struct region){ .path = process->read_only.items[i],
                                        .access = ACCESS_STAT,
                                        .decided = decided,
                                        .stays_read_only = true });
}

static void add_program_file(struct view *view, const char *canonical)
{
    view_add(view, (struct region){ .path = (char *)canonical,
                                    .access = ACCESS_RUN_FILE,
                                    .survives_deny = true });
}

void view_add_program(struct view *view, const struct program_file *program,
                      struct library_search *search)
{
    /* The links only lead there: what runs is the file that was judged. */
    free(view_add_links_to(view, program->path));
    add_program_file(view, program->canonical);
    if (!search->maps_its_grants || !path_is_within(program->canonical, "/usr/bin"))
        view_add_libraries(view, program->canonical, search);
}

/* Adds all of a view that takes following links or parsing files. */
static void add_resolved(struct view *view, const struct runtime *runtime,
                         const struct process *process, bool is_tool)
{
    const struct process *agent = &runtime->processes->agent;
    AUTO_LIBRARY_SEARCH struct library_search search = { .processes = runtime->processes,
                                                         .reader = process,
                                                         .maps_its_grants = is_tool };
    for (size_t i = 0; i < process->grant_count; i++) {
        if (process->grants[i].list == LIST_EXEC && !process->grants[i].is_directory)
            view_add_libraries(view, process->grants[i].path, &search);
        if (process->grants[i].link)
            free(view_add_links_to(view, process->grants[i].link));
    }
    if (process != agent || !is_tool) {
        view_add_program(view, &process->program, &search);
        for (size_t i = 0; i < process->interpreter_count; i++)
            view_add_program(view, &process->interpreters[i], &search);
    }
    /* The shell expands `~` and sets PWD by these spellings. */
    const char *spellings[] = { runtime->config->home_as_given, agent->home, process->home,
                                agent->table->workspace, process->table->workspace };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (spellings[i])
            free(view_add_links_to(view, spellings[i]));
}

void resolve_tool_views(struct runtime *runtime)
{
    FOR_EACH_PROCESS(process, runtime->processes) {
        struct resolved_view *resolved =
            ARRAY_APPEND(runtime->resolved_views, runtime->resolved_view_count);
        resolved->process = process;
        add_resolved(&resolved->view, runtime, process, true);
    }
}

/* Harnesses run /bin/sh by name, and would miss the policy if the real one were there. */
static void add_aliases(struct view *view, const struct runtime *runtime)
{
    const char *bin = runtime->box_dir->bin.path;
    view_add(view, (struct region){ .path = (char *)bin,
                                    .is_directory = true,
                                    .access = ACCESS_READ_TREE | ACCESS_EXEC,
                                    .survives_deny = true });
    view_add(view, (struct region){ .path = runtime->broker_socket,
                                    .access = ACCESS_STAT | ACCESS_CONNECT,
                                    .survives_deny = true });
    view_add_link(view, SHIM_SOCKET_LINK, runtime->broker_socket);
    static const char *const names[] = { "sh", "bash" };
    AUTO_FREE char *system_bin = view_add_links_to(view, "/bin");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = path_join(system_bin ? system_bin : "/bin", names[i]);
        AUTO_FREE char *alias = path_join(bin, names[i]);
        view_add_link(view, path, alias);
    }
}

void view_add_agent(struct view *view, const struct runtime *runtime)
{
    const struct process *agent = &runtime->processes->agent;
    add_grants(view, agent, false);
    add_resolved(view, runtime, agent, false);
    add_aliases(view, runtime);
    if (runtime->config->runs_any_program)
        view_add_program_aliases(view, runtime);
    view_add_entry(view, agent->workspace);
    view_add_minimum(view,
                     &(struct minimum){ .certificate = runtime->certificate,
                                        .preloaded = runtime->preloaded,
                                        .home = agent->home,
                                        .login_shell = runtime->shim,
                                        .shares_tmp = true,
                                        .shares_terminals = runtime->config->runs_any_program });
}

void view_add_public_system(struct view *view, struct runtime *runtime)
{
    pthread_mutex_lock(&runtime->lock);
    if (runtime->system_view.count == 0)
        view_add_system(&runtime->system_view);
    pthread_mutex_unlock(&runtime->lock);
    view_add_all(view, &runtime->system_view);

    const struct mediator_rules *rules = &runtime->rules;
    const char *trees[] = { rules->operator_home, runtime->processes->agent.canonical_home,
                            rules->workspace, rules->box_dir };
    for (size_t i = 0; i < ARRAY_LEN(trees); i++)
        if (trees[i]) /* generate-schema has no agent */
            view_conceal(view, trees[i]);
    const struct strings *lists[] = { &rules->authority_paths, &rules->secret_paths,
                                      &runtime->processes->credential_stores };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            view_conceal(view, lists[i]->items[j]);
}

void view_add_tool(struct view *view, struct runtime *runtime, const struct process *process,
                   const struct program_file *program, const char *directory)
{
    add_grants(view, process, true);
    /* The workload may have built a program that no table names, so it brings no library. */
    add_program_file(view, program->canonical);
    for (size_t i = 0; i < runtime->resolved_view_count; i++)
        if (runtime->resolved_views[i].process == process)
            view_add_all(view, &runtime->resolved_views[i].view);
    view_add_public_system(view, runtime);
    view_add_entry(view, directory);
    view_add_minimum(view,
                     &(struct minimum){ .certificate = runtime->certificate,
                                        .preloaded = runtime->preloaded,
                                        .home = process->home,
                                        .login_shell = "/bin/sh",
                                        .shares_host_network = process->table->native_egress });
}

static void disclose(const struct process *process)
{
    AUTO_STRINGS struct strings lines = { 0 };
    system_view_describe(process->table->kind != PROCESS_AGENT, &lines);
    for (size_t i = 0; i < process->interpreter_count; i++)
        disclosure_add_entry(&lines, "exec", process->interpreters[i].canonical, "interpreter");
    disclosure_add_entry(&lines, "enter", process->workspace, "workspace, entry only");
    disclose_process(process, &lines);
}

void disclose_sandboxes(const struct processes *processes)
{
    log_each(LOG_AS_NOTICE, &processes->left_out);
    FOR_EACH_PROCESS(process, processes)
        if (process != &processes->agent)
            disclose(process);
    disclose_toolchains(processes);
    disclose(&processes->agent);
}
