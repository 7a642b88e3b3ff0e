/* The index is the workload's to write, but it cannot list an id without knowing the content. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/sys/thread.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/project/state.h"

enum {
    LEASE_TRIES_MAX = 50,
    LEASE_PAUSE_MS = 2,
};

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
        if (identity_is(project->written[i].identity, status))
            return &project->written[i];
    return NULL;
}

/* Only a file that nobody else has open can be leased, and the next to open it waits. Gives -EAGAIN
 * if somebody has. Box's own threads close their copy of a descriptor just after they hand it over.
 */
static int lease(int fd)
{
    fcntl(fd, F_SETSIG, SIGURG); /* which nothing here minds */
    int r;
    for (int tries = 1;
         (r = or_errno(fcntl(fd, F_SETLEASE, F_WRLCK))) == -EAGAIN && tries < LEASE_TRIES_MAX;
         tries++)
        poll(NULL, 0, LEASE_PAUSE_MS);
    return r;
}

bool project_is_held(int file)
{
    AUTO_CLOSE int fd = file_reopen_to_read(file);
    return fd < 0 || lease(fd) == -EAGAIN;
}

static bool has_changed(const struct stat *before, const struct stat *now)
{
    return same_file(before, now) &&
           (before->st_size != now->st_size || before->st_ctim.tv_sec != now->st_ctim.tv_sec ||
            before->st_ctim.tv_nsec != now->st_ctim.tv_nsec);
}

static void watch_written(struct project_watch *project, int file, const struct stat *status)
{
    AUTO_LOCK(&project->lock);
    if (project->events < 0)
        project->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int watch = inotify_add_watch(project->events, own_fd_path(file).text, IN_OPEN | IN_MODIFY);
    struct written_file *written = find_written(project, status);
    if (!written && watch >= 0 && project->written_count < WRITTEN_FILES_MAX)
        written = &project->written[project->written_count++];
    if (written)
        *written = (struct written_file){ watch, identity_of(status), false };
}

void project_note_written(struct project_watch *project, int file, const struct stat *judged)
{
    bool is_name = fcntl(file, F_GETFL) & O_PATH;
    AUTO_CLOSE int opened = is_name ? file_reopen_to_read(file) : -1;
    int fd = is_name ? opened : file;
    /* What someone who has it open already goes on to write would pass for the workload's. */
    if (fd < 0 || lease(fd) == -EAGAIN)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && !has_changed(judged, &status))
        watch_written(project, fd, &status);
    fcntl(fd, F_SETLEASE, F_UNLCK);
}

static void note_wrong_id(struct project_watch *project, struct slice id)
{
    uint64_t hash = hash_bytes(0, id);
    AUTO_LOCK(&project->lock);
    size_t i = 0;
    while (i < project->wrong_id_count && project->wrong_ids[i] != hash)
        i++;
    if (i == project->wrong_id_count && i < WRONG_IDS_MAX)
        project->wrong_ids[project->wrong_id_count++] = hash;
}

bool project_is_known(struct project_watch *project, const char *path, int file, int content)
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

    AUTO_CLOSE int fd = file_reopen_to_read(content);
    AUTO_BUFFER struct buffer id = buffer_with_limit(KIB);
    const char *words[] = { "tracked", project->root, project->outer, path, NULL };
    if (fd >= 0 && project_ask(project, words, (int[]){ fd, -1 }, &id) == EXAMINER_YES)
        return true;
    note_wrong_id(project, buffer_slice(&id));
    return false;
}
