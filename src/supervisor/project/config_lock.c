#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "supervisor/project/state.h"

bool project_is_config_lock(struct project_watch *project, const char *path)
{
    return text_equal(path_last_name(path), "config.lock") &&
           project_role(project, path, CHANGE_ANY) == ROLE_GIT_SETTINGS &&
           project_git_directory_of(project, path);
}

bool project_is_new_config(struct project_watch *project, const char *path)
{
    return text_equal(path_last_name(path), "config") &&
           project_git_directory_of(project, path) == GIT_DIRECTORY_NEW;
}

void project_note_lock(struct project_watch *project, int file)
{
    AUTO_LOCK(&project->lock);
    for (int *slot = project->config_locks; slot < &project->config_locks[CONFIG_LOCKS_MAX];
         slot++) {
        if (*slot >= 0 && fd_has_name(*slot))
            continue;
        fd_close(slot);
        *slot = fcntl(file, F_DUPFD_CLOEXEC, 0);
        break;
    }
}

static bool find_lock(struct project_watch *project, int file, bool releases)
{
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return false;
    AUTO_LOCK(&project->lock);
    for (int *slot = project->config_locks; slot < &project->config_locks[CONFIG_LOCKS_MAX];
         slot++) {
        if (*slot < 0 || !fd_is_file(*slot, &status))
            continue;
        if (releases)
            fd_close(slot);
        return true;
    }
    return false;
}

bool project_owns_lock(struct project_watch *project, int file)
{
    return find_lock(project, file, false);
}

bool project_release_lock(struct project_watch *project, int file)
{
    return find_lock(project, file, true);
}

int project_review_config(struct project_watch *project, const char *path, int config, int lock,
                          struct buffer *ret, struct error *err)
{
    bool is_new = project_is_new_config(project, path);
    AUTO_CLOSE int before = is_new && config == -ENOENT
                                ? file_open(AT_FDCWD, "/dev/null", O_RDONLY, 0, 0)
                                : file_reopen_to_read(config);
    AUTO_CLOSE int edited = file_reopen_to_read(lock);
    int r = before < 0 ? before
            : edited < 0
                ? edited
                : project_ask(project, (const char *[]){ "review", is_new ? "new" : "old", NULL },
                              (int[]){ before, edited, -1 }, ret);
    if (r == EXAMINER_NO)
        return error_set(err, -EACCES, "%s", buffer_string(ret));
    if (r != EXAMINER_YES || ret->len == 0)
        return error_system(err, r < 0 ? r : -EIO, "the change could not be examined");
    if (ret->data[0] == REVIEW_ADDS_ADDRESS)
        project->has_new_address = true;
    buffer_drop_front(ret, 1);
    return 0;
}
