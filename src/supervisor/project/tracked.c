/* The index is the workload's to write, but it cannot list an id without knowing the content. */
#include <sys/inotify.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/project/state.h"

/* The workload's own writes follow the open that was noted. Anyone else's follow a later one. */
static void take_event(struct project_watch *project, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        project->written_count = 0;
    for (size_t i = 0; i < project->written_count; i++) {
        struct written_file *file = &project->written[i];
        if (file->watch != event->wd)
            continue;
        if (event->mask & IN_OPEN)
            file->was_opened = true;
        else if (file->was_opened || (event->mask & IN_IGNORED))
            *file = project->written[--project->written_count];
        return;
    }
}

/* Takes the events that are waiting first. A file's events carry no name, so all have one size. */
static struct written_file *find_written(struct project_watch *project, const struct stat *status)
{
    for (struct inotify_event event;
         project->events >= 0 && read(project->events, &event, sizeof(event)) == sizeof(event);)
        take_event(project, &event);
    for (size_t i = 0; i < project->written_count; i++)
        if (project->written[i].device == status->st_dev &&
            project->written[i].inode == status->st_ino)
            return &project->written[i];
    return NULL;
}

void project_note_written(struct project_watch *project, int file)
{
    struct stat status;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", file);
    pthread_mutex_lock(&project->lock);
    if (project->events < 0)
        project->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int watch = inotify_add_watch(project->events, path, IN_OPEN | IN_MODIFY);
    struct written_file *written = find_written(project, &status);
    if (!written && watch >= 0 && project->written_count < WRITTEN_FILES_MAX)
        written = &project->written[project->written_count++];
    if (written)
        *written = (struct written_file){ watch, status.st_dev, status.st_ino, false };
    pthread_mutex_unlock(&project->lock);
}

static void note_wrong_id(struct project_watch *project, struct slice id)
{
    uint64_t hash = hash_bytes(0, id);
    pthread_mutex_lock(&project->lock);
    size_t i = 0;
    while (i < project->wrong_id_count && project->wrong_ids[i] != hash)
        i++;
    if (i == project->wrong_id_count && i < WRONG_IDS_MAX)
        project->wrong_ids[project->wrong_id_count++] = hash;
    pthread_mutex_unlock(&project->lock);
}

bool project_is_known(struct project_watch *project, const char *path, int file)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return false;
    pthread_mutex_lock(&project->lock);
    bool is_written = find_written(project, &status);
    bool may_guess = project->wrong_id_count < WRONG_IDS_MAX;
    pthread_mutex_unlock(&project->lock);
    if (is_written || !may_guess || !project_contains(project, path))
        return is_written;

    AUTO_CLOSE int fd = project_open_regular(file);
    AUTO_BUFFER struct buffer id = buffer_with_limit(KIB);
    const char *words[] = { "tracked", project->root, project->outer, path, NULL };
    if (fd >= 0 && project_ask(project, words, (int[]){ fd, -1 }, &id) == EXAMINER_YES)
        return true;
    note_wrong_id(project, buffer_slice(&id));
    return false;
}
