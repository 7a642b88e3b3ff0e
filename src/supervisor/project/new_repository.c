/* The workload may make a repository. Its directory is then guarded like one that the survey found,
 * but for what `git init` puts there and for its removal. */
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/sys/thread.h"
#include "supervisor/project/state.h"

/* The operator's own settings can name files of any work tree, as a relative core.hooksPath does.
 * The workload may have written one that is there already. */
static int check_findings(struct project_watch *project, struct slice findings, struct error *err)
{
    for (struct slice finding; slice_take_until(&findings, '\0', &finding) && finding.len > 2;) {
        const char *path = (const char *)&finding.ptr[2];
        struct stat status;
        if (lstat(path, &status) == 0 &&
            (finding.ptr[0] != FINDING_NAME || !S_ISDIR(status.st_mode)) &&
            !project_role(project, path, CHANGE_ANY))
            return error_set(err, -EACCES, "your git settings could then run or read %s", path);
    }
    return 0;
}

int project_plan_repository(struct project_watch *project, const char *path,
                            struct buffer *findings, struct error *err)
{
    /* The survey passes over that folder, so the next run could not even remove the repository. */
    if (strstr(path, "/node_modules/"))
        return error_set(err, -EACCES, "not in node_modules");
    if (project->new_repository_count >= NEW_REPOSITORIES_MAX)
        return error_set(err, -E2BIG, "a run can make at most %d", NEW_REPOSITORIES_MAX);
    AUTO_FREE char *top = path_parent(path);
    const char *words[] = { "new", project->root, top, project->home, NULL };
    int status = project_ask(project, words, NULL, findings);
    if (status != EXAMINER_YES)
        return error_system(err, status < 0 ? status : -EIO, "it could not be examined");
    return check_findings(project, buffer_slice(findings), err);
}

void project_note_repository(struct project_watch *project, struct slice findings)
{
    AUTO_LOCK(&project->survey_lock);
    project->is_whole &= roles_load(&project->roles, findings);
    project->new_repository_count++;
}
