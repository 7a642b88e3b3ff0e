/* A descriptor that reads a file would show a secret that the operator later writes there, and
 * cannot be taken back. So a program that both reads and writes gets a draft: a file in memory,
 * which Box writes back. */
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/wire/file_copy.h"
#include "policy/map.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/project/state.h"

#define DRAFT_BYTES_MAX ((off_t)(1024 * MIB))

enum {
    DRAFT_PERIOD_MS = 50
};

/* Hashes all of `from`, and makes that the content of `to` unless that is negative. */
static int transfer(int from, int to, uint64_t *ret_hash)
{
    char chunk[16 * KIB];
    off_t offset = 0, old_size = to < 0 ? 0 : lseek(to, 0, SEEK_END);
    *ret_hash = 0;
    for (ssize_t len; (len = pread(from, chunk, sizeof(chunk), offset)) != 0; offset += len) {
        if (len < 0 || offset >= DRAFT_BYTES_MAX)
            return len < 0 ? -errno : -EFBIG;
        errno = ENOSPC; /* the cause of a short write */
        if (to >= 0 && pwrite(to, chunk, (size_t)len, offset) != len)
            return -errno;
        *ret_hash = hash_bytes(*ret_hash, slice_of(chunk, (size_t)len));
    }
    return old_size <= offset ? 0 : or_errno(ftruncate(to, offset));
}

static bool is_as_written(const struct draft *draft, int fd)
{
    uint64_t hash;
    return transfer(fd, -1, &hash) == 0 && hash == draft->hash;
}

static void set_access_time(const struct draft *draft, struct timespec time)
{
    futimens(draft->original, (struct timespec[]){ time, { .tv_nsec = UTIME_OMIT } });
}

/* Gives why it could not, or NULL. */
static const char *write_back(struct draft *draft)
{
    draft->ticks = 0;
    clock_gettime(CLOCK_REALTIME_COARSE, &draft->written);
    if (is_as_written(draft, draft->copy))
        return NULL;
    if (!is_as_written(draft, draft->original))
        return "it has been changed in another way meanwhile";
    int r = transfer(draft->copy, draft->original, &draft->hash);
    return r < 0 ? strerror(-r) : NULL;
}

/* A write-back reads all of the file, and others wait for it. So a large one's turn comes later. */
static bool is_due(struct draft *draft)
{
    struct stat status;
    return fstat(draft->copy, &status) < 0 ||
           (++draft->ticks > (size_t)status.st_size / MIB &&
            (status.st_ctim.tv_sec == draft->written.tv_sec
                 ? status.st_ctim.tv_nsec >= draft->written.tv_nsec
                 : status.st_ctim.tv_sec > draft->written.tv_sec));
}

/* This may put the last draft in its place. */
static void settle(struct project_watch *project, struct draft *draft, bool is_needed, bool ends)
{
    /* Only a file that nobody else has open or mapped can be leased. */
    ends = ends || fcntl(draft->copy, F_SETLEASE, F_WRLCK) == 0;
    if (!ends && !is_needed && !is_due(draft))
        return;
    const char *failure = write_back(draft);
    if (failure)
        log_warning("what the box writes to %s is not saved: %s", draft->path, failure);
    if (!ends && !failure) {
        set_access_time(draft, (struct timespec){ .tv_sec = FILE_DRAFTED_ACCESS_TIME });
        return;
    }
    set_access_time(draft, (struct timespec){ .tv_nsec = UTIME_NOW });
    struct stat status;
    if (fstat(draft->original, &status) == 0 && is_as_written(draft, draft->original))
        project_note_written(project, draft->original, &status);
    close(draft->original);
    close(draft->copy);
    free(draft->path);
    *draft = project->drafts[--project->draft_count];
}

static void settle_all(struct project_watch *project, bool ends)
{
    AUTO_LOCK(&project->drafts_lock);
    for (size_t i = project->draft_count; i-- > 0;)
        settle(project, &project->drafts[i], false, ends);
}

static void tick(void *project)
{
    settle_all(project, false);
}

static struct draft *find(struct project_watch *project, const struct stat *file, bool is_copy)
{
    for (struct draft *draft = project->drafts; draft < &project->drafts[project->draft_count];
         draft++)
        if (same_file(is_copy ? &draft->of_copy : &draft->of_original, file))
            return draft;
    return NULL;
}

static int add(struct project_watch *project, const char *path, int file, int content)
{
    struct draft draft = { 0 };
    /* The kernel gives no lease on the descriptor that made the file. */
    AUTO_CLOSE int made = project_make_copy(file, false);
    AUTO_CLOSE int copy = made < 0 ? made : own_fd_reopen(made, O_RDWR);
    AUTO_CLOSE int original = copy < 0 ? copy : or_errno(fcntl(file, F_DUPFD_CLOEXEC, 0));
    int r = original < 0 || content < 0 ? original : transfer(content, copy, &draft.hash);
    if (!project->drafts_ticker.is_running)
        project->drafts_ticker =
            (struct ticker){ .tick = tick, .context = project, .period_ms = DRAFT_PERIOD_MS };
    if (r < 0 || (r = ticker_start(&project->drafts_ticker)) < 0)
        return r;
    if (fstat(original, &draft.of_original) < 0 || fstat(copy, &draft.of_copy) < 0 ||
        fcntl(original, F_SETFL, 0) < 0)
        return or_errno(-1);
    /* The workload's locks are on the copy, where no program outside would meet them. */
    fcntl(original, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
    futimens(copy, (struct timespec[]){ draft.of_original.st_atim, draft.of_original.st_mtim });
    fcntl(copy, F_SETSIG, SIGURG); /* of its lease; nothing here minds that */
    draft.path = string_copy(path);
    draft.original = take_fd(&original);
    draft.copy = take_fd(&copy);
    set_access_time(&draft, (struct timespec){ .tv_sec = FILE_DRAFTED_ACCESS_TIME });
    project->drafts[project->draft_count++] = draft;
    return 0;
}

int project_open_draft(struct project_watch *project, const char *path, int file, int content,
                       int flags)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return or_errno(-1);
    AUTO_LOCK(&project->drafts_lock);
    if (!find(project, &status, false) && (flags & O_ACCMODE) == O_RDWR) {
        int r = project->draft_count == DRAFTS_MAX ? -ENFILE : add(project, path, file, content);
        if (r < 0)
            return r;
    }
    const struct draft *draft = find(project, &status, false);
    return draft ? own_fd_reopen(draft->copy, flags & (O_ACCMODE | O_APPEND))
                 : or_errno(fcntl(file, F_DUPFD_CLOEXEC, 0));
}

int project_hold_draft(struct project_watch *project, const struct stat *file, int *ret_copy)
{
    AUTO_LOCK(&project->drafts_lock);
    const struct draft *draft = find(project, file, false);
    AUTO_CLOSE int copy = draft && ret_copy ? project_copy(draft->original) : -1;
    if (!draft || !is_as_written(draft, ret_copy ? copy : draft->original))
        return -ENOENT;
    int held = own_fd_reopen(draft->copy, O_RDONLY);
    if (held >= 0 && ret_copy)
        *ret_copy = take_fd(&copy);
    return held;
}

bool project_settle_draft(struct project_watch *project, const struct stat *file)
{
    if (!project || project->draft_count == 0)
        return false;
    AUTO_LOCK(&project->drafts_lock);
    struct draft *draft = find(project, file, false);
    if (draft)
        settle(project, draft, true, false);
    return draft;
}

int project_find_original(struct project_watch *project, int fd)
{
    struct stat status;
    if (!project || project->draft_count == 0 || fstat(fd, &status) < 0)
        return -ENOENT;
    AUTO_LOCK(&project->drafts_lock);
    const struct draft *draft = find(project, &status, true);
    return draft && fd_has_name(draft->original) ? own_fd_reopen(draft->original, O_PATH) : -ENOENT;
}

void project_end_drafts(struct project_watch *project)
{
    ticker_stop(&project->drafts_ticker);
    settle_all(project, true);
}
