#include "supervisor/commands/shell.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"
#include "supervisor/sandbox/environment_view.h"
#include "supervisor/sandbox/process_view.h"
#include "supervisor/sandbox/system_view.h"

#define BUILTINS_PATH "/.box/builtins.so"

/* Gives the heap path by which the entry is found. */
static char *find_extra_program(const struct process *agent, const char *entry, struct error *err)
{
    /* The first directory holds the aliases. */
    char *path = entry[0] != '/'          ? path_search(strchrnul(agent->search_path, ':'), entry)
                 : path_is_program(entry) ? string_copy(entry)
                                          : NULL;
    if (!path)
        error_describe(
            err, "invalid `[shell]` table: `programs` entry \"%s\" is not an installed program",
            entry);
    return path;
}

int shell_check(const struct config *config, const struct processes *processes, struct error *err)
{
    for (size_t i = 0; i < config->shell_programs.count; i++) {
        AUTO_FREE char *path =
            find_extra_program(&processes->agent, config->shell_programs.items[i], err);
        if (!path)
            return -ENOENT;
    }
    return 0;
}

static int add_extra_programs(struct shell *shell, struct library_search *search, struct error *err)
{
    const struct strings *entries = &shell->runtime->config->shell_programs;
    for (size_t i = 0; i < entries->count; i++) {
        AUTO_FREE char *path =
            find_extra_program(&search->processes->agent, entries->items[i], err);
        AUTO_FREE char *canonical = path ? realpath(path, NULL) : NULL;
        if (!canonical)
            return path ? error_system(err, -errno, "cannot examine %s", path) : -ENOENT;
        shell_programs_add(&shell->programs, path_last_name(path), canonical);
        view_add_program(&shell->fixed_view, &(struct program_file){ path, canonical }, search);
    }
    return 0;
}

/* What the shell can spawn must be there to be found, though it cannot be read or run there. */
static void add_spawnable_programs(struct view *view, const struct processes *processes)
{
    /* In an environment, whatever is mounted to run can run. */
    struct region findable = {
        .access = ACCESS_STAT | (view->profile == PROFILE_SHELL ? ACCESS_EXEC : 0),
        .is_fallback = true,
    };
    for (size_t i = 0; i < processes->tool_count; i++)
        view_add_host_path(view, processes->tools[i].program.path, findable);
    for (size_t i = 0; i < processes->agent.grant_count; i++)
        if (processes->agent.grants[i].list == LIST_EXEC)
            view_add_host_path(view, processes->agent.grants[i].path, findable);
}

static void add_tree(struct view *view, const char *spelled)
{
    AUTO_FREE char *path = view_add_links_to(view, spelled);
    if (!path || text_equal(path, "/") || file_type(path) != S_IFDIR)
        return;
    unsigned runs = view->profile == PROFILE_ENVIRONMENT ? ACCESS_EXEC : 0;
    view_add(view, (struct region){ .path = path,
                                    .is_directory = true,
                                    .access = ACCESS_READ_TREE | ACCESS_WRITE | runs,
                                    .decided = true,
                                    .is_granted = true });
}

static void add_decided_trees(struct view *view, const struct runtime *runtime,
                              const struct strings *trees)
{
    const char *home = runtime->config->home;
    bool shows_home = text_equal(home, "/");
    for (size_t i = 0; i < trees->count; i++) {
        add_tree(view, trees->items[i]);
        shows_home |= path_is_within(home, trees->items[i]);
    }
    /* What is left out is still decided, so that a file which does exist there gets its reason. */
    if (!shows_home)
        view_add(view, (struct region){ .path = (char *)home,
                                        .kind = REGION_EMPTY,
                                        .is_directory = true,
                                        .access = ACCESS_STAT,
                                        .decided = true,
                                        .conceals = true });
    free(view_add_links_to(view, runtime->config->home_as_given));
    free(view_add_links_to(view, runtime->processes->agent.home));
}

static void make_assumptions(struct shell *shell)
{
    AUTO_POLICY struct policy *policy = enforcer_retain_policy(shell->runtime->enforcer);
    assumptions_done(&shell->assumed);
    assumptions_make(shell->runtime, policy, &shell->assumed);
}

static void begin_view(struct shell *shell)
{
    make_assumptions(shell);
    shell->view.profile = shell->fixed_view.profile;
    add_decided_trees(&shell->view, shell->runtime, &shell->assumed.decided_trees);
    view_add_all(&shell->view, &shell->fixed_view);
}

int shell_init(struct shell *shell, struct runtime *runtime, struct view *agent_view,
               struct error *err)
{
    const struct process *agent = &runtime->processes->agent;
    *shell = (struct shell){ .runtime = runtime,
                             .outcomes = { runtime->enforcer, .lock = PTHREAD_MUTEX_INITIALIZER },
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .roster_changed = PTHREAD_COND_INITIALIZER };
    struct view *view = &shell->fixed_view;
    view->profile = runtime->config->runs_any_program ? PROFILE_ENVIRONMENT : PROFILE_SHELL;
    view_add_toolchains(view, runtime->processes);
    view_add_host_sockets(view, &runtime->sockets, &runtime->config->shell_sockets);
    view_add_tree(view, runtime->box_dir->root.path, REGION_EMPTY, 0);
    add_spawnable_programs(view, runtime->processes);
    AUTO_LIBRARY_SEARCH struct library_search search = { .processes = shell->runtime->processes };
    if (agent->interpreter_count == 0)
        view_add_program(view, &agent->program, &search);
    int r = add_extra_programs(shell, &search, err);

    view_pin_shared_names(view, agent_view);
    begin_view(shell);
    view_pin_shared_names(agent_view, &shell->view);
    return r;
}

static int add_helper(struct view *view, const char *name, const char *path, struct error *err)
{
    AUTO_FREE char *source = NULL;
    int r = helper_locate("shim", name, &source, err);
    if (r == 0)
        view_add_borrowed(view, path, source, ACCESS_READ);
    return r;
}

/* Inside the shell, an alias's path leads to the program that the alias would run. */
static void add_aliases(struct shell *shell)
{
    const char *bin = shell->runtime->box_dir->bin.path;
    const char *links[][2] = { { "bash", shell->bash },
                               { "zsh", shell->bash },
                               { "python", shell->python },
                               { "python3", shell->python } };
    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        AUTO_FREE char *path = path_join(bin, links[i][0]);
        if (links[i][1])
            view_add_link(&shell->view, path, links[i][1]);
    }
    /* A link would resolve to bash, and lose the name by which policy knows `sh`. */
    AUTO_FREE char *sh = path_join(bin, "sh");
    view_add_borrowed(&shell->view, sh, shell->bash, ACCESS_RUN_FILE);
    shell_programs_add(&shell->programs, "sh", sh);
}

/* Commands find their programs on PATH, but $SHELL and a harness's scripts name these paths. */
static void add_environment_aliases(struct shell *shell)
{
    static const char *const names[] = { "bash", "sh", "zsh" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = path_join(shell->runtime->box_dir->bin.path, names[i]);
        AUTO_FREE char *program = system_program_path(names[i]);
        view_add_link(&shell->view, path, program ?: shell->bash);
    }
}

/* Only the mediator keeps a denied path closed once its cover has fallen off. */
static unsigned untrapped_calls(const struct shell *shell)
{
    for (size_t i = 0; i < shell->view.count; i++)
        if (shell->view.regions[i].kind == REGION_DENIED)
            return shell->assumed.untrapped & ~(unsigned)UNTRAPPED_METADATA;
    return shell->assumed.untrapped;
}

static int add_own_files(struct shell *shell, struct error *err)
{
    struct runtime *runtime = shell->runtime;
    const char *home = runtime->processes->agent.home;
    struct view *view = &shell->view;
    bool is_environment = view->profile == PROFILE_ENVIRONMENT;
    int r = add_helper(view, "box-builtins.so", BUILTINS_PATH, err);
    if (r == 0 && !is_environment) {
        view_add_tree(view, SHELL_PYTHON_PATH, REGION_EMPTY, ACCESS_LIST);
        r = add_helper(view, "sitecustomize.py", SHELL_PYTHON_PATH "/sitecustomize.py", err);
    }
    if (r < 0)
        return r;
    shell->bash = system_program_path("bash");
    if (!shell->bash)
        return error_set(err, -ENOENT, "bash is not installed");
    shell->python = system_program_path("python3");

    /* Unlike LD_PRELOAD, this outlasts `env -i`. */
    view_add_text(view, "/etc/ld.so.preload", BUILTINS_PATH "\n");
    view_add_borrowed(view, VIEW_SHIM_PATH, runtime->shim, ACCESS_RUN_FILE);
    if (is_environment) {
        add_environment_aliases(shell);
        view_add_system_settings(view);
        view_add_operator_terminal(view);
        shell->user = system_user_name();
    } else {
        add_aliases(shell);
    }
    view_add_public_system(view, runtime);
    view_add_minimum(view, &(struct minimum){ .certificate = runtime->certificate,
                                              .user = shell->user,
                                              .home = home,
                                              .login_shell = runtime->shim,
                                              .shares_tmp = true,
                                              .shares_terminals = is_environment });
    return 0;
}

/* If this fails, the next command tries again. */
static int complete(struct shell *shell, struct error *err)
{
    int r = shell->bash ? 0 : add_own_files(shell, err);
    if (r < 0 || (r = view_add_trust(&shell->view, shell->runtime, err)) < 0)
        return r;
    view_finish(&shell->view, shell->runtime->landlock_abi);
    shell_programs_add_standard(&shell->programs);
    shell->is_complete = true;
    return 0;
}

static int open_environment(struct shell *shell, struct sandbox_plan plan, struct error *err)
{
    if (shell->is_stopped)
        return error_set(err, -ECANCELED, "the box is stopping");
    if (shell->environment)
        return 0;
    struct sandbox *environment = NULL;
    int r = sandbox_new(shell->runtime->launcher, &plan, &environment, err);
    if (r == 0)
        r = sandbox_wait_ready(environment, err);
    if (r == 0)
        shell->environment = take_ptr(&environment);
    sandbox_free(environment);
    return r;
}

int shell_prepare(struct shell *shell, struct workload *workload, struct error *err)
{
    bool is_environment = shell->runtime->config->runs_any_program;
    pthread_mutex_lock(&shell->lock);
    int r = shell->is_complete ? 0 : complete(shell, err);
    struct sandbox_plan plan = { .view = &shell->view,
                                 .untrapped = untrapped_calls(shell),
                                 .is_repeated = !is_environment };
    if (r == 0)
        r = runtime_shared_network(shell->runtime, &plan.network, err);
    if (r == 0 && is_environment)
        r = open_environment(shell, plan, err);
    pthread_mutex_unlock(&shell->lock);
    if (r < 0)
        return r;
    if (!is_environment)
        return workload_prepare(workload, shell->runtime->launcher, &plan, err);
    *workload = (struct workload){ .plan = plan };
    return sandbox_new_command(shell->environment, plan.untrapped, &workload->sandbox, err);
}

void shell_stop(struct shell *shell)
{
    pthread_mutex_lock(&shell->lock);
    shell->is_stopped = true;
    pthread_mutex_unlock(&shell->lock);
    if (!shell->environment)
        return;
    sandbox_terminate(shell->environment);
    /* Its only event is its end, and an error means the same. */
    struct sandbox_event event;
    struct error ignored;
    if (sandbox_next_event(shell->environment, &event, &ignored) < 0)
        sandbox_kill(shell->environment);
}

static void forget_view(struct shell *shell)
{
    sandbox_free(take_ptr(&shell->environment));
    shell_programs_done(&shell->programs);
    view_done(&shell->view);
    free(take_ptr(&shell->bash));
    free(take_ptr(&shell->python));
    free(take_ptr(&shell->user));
    assumptions_done(&shell->assumed);
}

void shell_follow_policy(struct shell *shell)
{
    shell->is_stopped = false;
    if (shell->runtime->config->runs_any_program) {
        forget_view(shell);
        shell->is_complete = false;
        begin_view(shell);
    } else {
        /* This view has the whole home, whatever the policy. */
        make_assumptions(shell);
    }
}

void shell_done(struct shell *shell)
{
    forget_view(shell);
    view_done(&shell->fixed_view);
}
