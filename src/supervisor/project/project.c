#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/git/repository.h"
#include "lib/git/secret_names.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"
#include "supervisor/project/state.h"

enum {
    ANSWER_WAIT_MS = 120000
};

int project_watch_new(const char *workspace, const char *home, const char *box_home,
                      struct project_watch **ret, struct error *err)
{
    AUTO_FREE char *examiner = NULL;
    int r = helper_locate("examiner", "box-examiner", &examiner, err);
    if (r < 0)
        return r;
    struct project_watch *project = NEW(struct project_watch);
    AUTO_FREE char *top = repository_top(workspace);
    /* Some people keep their whole home in a repository. */
    project->root = string_copy(top && !path_is_within(home, top) ? top : workspace);
    /* It counts even if it does not look like a repository: an earlier run may have seen to that.
     */
    project->outer = repository_outer_directory(project->root) ?: string_copy("");
    project->home = string_copy(home);
    if (box_home && !path_is_within(box_home, project->root) &&
        !path_is_within(project->root, box_home))
        project->box_home_name = string_copy(path_last_name(box_home));
    project->examiner = take_ptr(&examiner);
    pthread_mutex_init(&project->survey_lock, NULL);
    pthread_mutex_init(&project->drafts_lock, NULL);
    pthread_mutex_init(&project->lock, NULL);
    for (size_t i = 0; i < CONFIG_LOCKS_MAX; i++)
        project->config_locks[i] = -1;
    project->events = -1;
    *ret = project;
    return 0;
}

static void warn_of_leftovers(const struct project_watch *project, const char *directory)
{
    AUTO_FREE char *rebase = path_join(directory, "rebase-merge");
    AUTO_FREE char *sequence = path_join(directory, "sequencer");
    if (!project_contains(project, directory) ||
        (access(rebase, F_OK) < 0 && access(sequence, F_OK) < 0))
        return;
    AUTO_BUFFER struct buffer name = buffer_with_limit(KIB);
    if (project_ask(project, (const char *[]){ "leftovers", directory, NULL }, NULL, &name) !=
        EXAMINER_NO)
        log_warning("%s/%s holds commands that git will run if you continue outside the box; read "
                    "it first, or use `git rebase --abort`",
                    directory, buffer_string(&name));
}

void project_watch_free(struct project_watch *project)
{
    if (!project)
        return;
    project_end_drafts(project);
    for (size_t i = 0; i < project->roles.git_directories.count; i++)
        warn_of_leftovers(project, project->roles.git_directories.items[i]);
    if (project->has_new_address)
        log_notice("this run gave git a new address to push to; `git config --local --list` shows "
                   "it");
    for (size_t i = 0; i < CONFIG_LOCKS_MAX; i++)
        fd_close(&project->config_locks[i]);
    for (size_t i = 0; i < MASKS_KEPT_MAX; i++) {
        buffer_wipe(&project->masks[i].content);
        buffer_done(&project->masks[i].copy);
    }
    fd_close(&project->events);
    roles_done(&project->roles);
    free(project->examiner);
    free(project->root);
    free(project->outer);
    free(project->home);
    free(project->box_home_name);
    free(project);
}

bool project_contains(const struct project_watch *project, const char *path)
{
    return path_is_within(path, project->root) ||
           (*project->outer && path_is_within(path, project->outer));
}

int project_ask(const struct project_watch *project, const char *const *words, const int *fds,
                struct buffer *output)
{
    AUTO_STRINGS struct strings argv = { 0 };
    strings_add(&argv, project->examiner);
    while (*words)
        strings_add(&argv, *words++);
    struct spawn spawn = { .argv = argv.items,
                           .inherited = "XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM",
                           .has_own_session = true,
                           .more_fds = fds };
    int status = spawn_capture(&spawn, SPAWN_ERRORS_DROPPED, ANSWER_WAIT_MS, output);
    return status < 0 ? status : WIFEXITED(status) ? WEXITSTATUS(status) : EXAMINER_FAILED;
}

/* Under its lock. Returns whether the survey is whole. */
static bool survey(struct project_watch *project)
{
    if (project->is_surveyed)
        return project->is_whole;
    AUTO_BUFFER struct buffer findings = buffer_with_limit(EXAMINER_OUTPUT_BYTES_MAX);
    const char *words[] = { "survey", project->root, project->outer, project->home, NULL };
    int status = project_ask(project, words, NULL, &findings);
    /* A lack of processes or descriptors may pass. */
    project->is_surveyed = status >= 0 || status == -ETIMEDOUT;
    project->is_whole =
        status == EXAMINER_YES && roles_load(&project->roles, buffer_slice(&findings));
    if (!project->is_whole)
        log_warning("%s is read-only, because it could not be searched for git's hooks: %s. Its "
                    "untracked files are closed too, because a secret's name may link to any",
                    project->root, status < 0 ? strerror(-status) : "it is past a limit");
    return project->is_whole;
}

bool project_survey(struct project_watch *project)
{
    AUTO_LOCK(&project->survey_lock);
    return survey(project);
}

enum role project_role(struct project_watch *project, const char *path, enum change change)
{
    /* A rule may cover more than the project. There, only the name can tell. */
    if (!project_contains(project, path))
        return roles_find(&(struct roles){ 0 }, path, change);
    AUTO_LOCK(&project->survey_lock);
    return survey(project) ? roles_find(&project->roles, path, change) : ROLE_HOOK;
}

bool project_ignores_case(struct project_watch *project, const char *path)
{
    if (!project_contains(project, path))
        return false;
    AUTO_LOCK(&project->survey_lock);
    return !survey(project) || project->roles.ignores_case;
}

/* Packages bring files with such names, which are nobody's secrets. */
enum role project_role_of_link(const struct project_watch *project, const char *path)
{
    bool counts = project && path_is_beneath(path, project->root) &&
                  !strstr(&path[strlen(project->root)], "/node_modules/");
    return counts ? secret_names_role(path_last_name(path)) : ROLE_NONE;
}

enum role project_linked_role(struct project_watch *project, const char *path, enum role followed)
{
    if (!path_is_beneath(path, project->root))
        return ROLE_NONE;
    AUTO_LOCK(&project->survey_lock);
    if (!survey(project))
        return ROLE_TOKEN;

    enum role role = roles_linked(&project->roles, path);
    if (followed && followed != role && role != ROLE_TOKEN) {
        role = followed;
        if (project->followed_link_count++ < FOLLOWED_LINKS_MAX)
            roles_note_linked(&project->roles, slice_of_string(path), role);
    }
    return role;
}

enum git_directory project_git_directory_of(struct project_watch *project, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_LOCK(&project->survey_lock);
    return roles_git_directory(&project->roles, parent);
}

/* Where a link leads can change, as it moves or as other links on its way do. But of the links that
 * take a program from the project into the box's home, one must spell the name of that home. */
bool project_link_may_reach_box_home(const struct project_watch *project, const char *path,
                                     const char *text)
{
    AUTO_STRINGS struct strings names = { 0 };
    if (project->box_home_name && project_contains(project, path))
        strings_split(&names, text, '/');
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(names.items[i], project->box_home_name) == 0)
            return true;
    return false;
}
