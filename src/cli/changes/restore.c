#include "cli/changes/restore.h"

#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <stdio.h>

#include "cli/changes/old_content.h"
#include "cli/changes/outline.h"
#include "cli/changes/repositories.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/journal/content.h"
#include "supervisor/journal/extended.h"
#include "supervisor/journal/journal.h"

struct restoration {
    struct survey *survey;
    struct journal *journal;
    struct restore_result *result;
    bool *is_due; /* for each entry */
    void *shared; /* a tree of search.h: for a file with several names, one that is back */
    bool has_searched;
};

/* An entry's path in the workspace, and what is there. */
struct spot {
    int parent, file;
    const char *name;
    struct file_state state;
};

static void spot_done(struct spot *spot)
{
    fd_close(&spot->parent);
    fd_close(&spot->file);
}

static void spot_look(struct spot *spot)
{
    fd_close(&spot->file);
    spot->file = file_state_find(spot->parent, spot->name, &spot->state);
}

static struct spot spot_find(const struct survey *survey, const char *path)
{
    struct spot spot = { .file = -1, .name = path_last_name(path) };
    AUTO_FREE char *parent = string_format("%.*s.", (int)(spot.name - path), path);
    spot.parent = file_state_find(survey->workspace, parent, &(struct file_state){ 0 });
    if (spot.parent >= 0)
        spot_look(&spot);
    return spot;
}

static int announce(const struct restoration *job, enum journal_effect effect, const char *path,
                    int file)
{
    AUTO_FREE char *absolute = entry_path_absolute(job->survey->run.workspace, path);
    struct journal_change change = { .effect = effect, .subject = { absolute, file } };
    struct error ignored;
    return journal_before(job->journal, &change, &ignored);
}

static void leave(struct restoration *job, const struct past_path *entry, const char *reason)
{
    log_plain("left alone: %s: %s", entry->path, reason);
    job->is_due[entry - job->survey->run.paths] = false;
    job->result->left_count++;
}

const char *restore_objection(const struct past_path *entry, bool is_forced)
{
    if (entry->is_lost)
        return "the run did not write to it, so no copy was kept, and it was changed since";
    if (entry->is_remnant)
        return "it may be all that is left of a file that the run moved; name it to undo it";
    return entry->is_newer && !is_forced ? "it was changed outside the run; --force replaces it"
                                         : NULL;
}

/* The run may have taken its owner's rights from a directory. They go back at the end. */
static void open_up(void *context, const struct past_path *entry, int fd)
{
    if (S_ISDIR(entry->now.mode) && (entry->now.mode & S_IRWXU) != S_IRWXU &&
        announce(context, JOURNAL_SETS, entry->path, fd) == 0)
        chmod(own_fd_path(fd).text, entry->now.mode | S_IRWXU);
}

/* A file that has gained a name, which may be outside the workspace, is replaced instead. */
static bool can_stay(const struct past_path *entry)
{
    const struct file_state *before = &entry->before, *now = &entry->now;
    if (!S_ISREG(before->mode))
        return !entry->content_differs;
    return is_same_object(before, now) && (before->links > 1 || now->links == 1);
}

static int compare_old_files(const void *a, const void *b)
{
    return file_state_compare(&((const struct past_path *)a)->before,
                              &((const struct past_path *)b)->before);
}

/* Names that the journal does not know may share the file, so it must outlast the name it has now.
 */
static void hold_if_shared(struct restoration *job, const struct past_path *entry)
{
    const struct survey *survey = job->survey;
    if (!S_ISREG(entry->before.mode) || entry->before.links == 1)
        return;
    tsearch(entry, &job->shared, compare_old_files);
    const struct past_path *live = survey_find_live(survey, &entry->before);
    if (!live)
        return;
    AUTO(spot_done) struct spot spot = spot_find(survey, live->path);
    /* If this fails, the entry comes back as a copy. */
    int ignored __attribute__((unused)) = linkat(spot.parent, spot.name, survey->folders[0].fd,
                                                 content_name(&entry->before, "held").text, 0);
}

static int clear(struct restoration *job, const struct past_path *entry)
{
    AUTO(spot_done) struct spot spot = spot_find(job->survey, entry->path);
    if (spot.file < 0)
        return 0;
    int r = announce(job, JOURNAL_REMOVES, entry->path, spot.file);
    return r < 0 ? r
                 : or_errno(unlinkat(spot.parent, spot.name,
                                     S_ISDIR(spot.state.mode) ? AT_REMOVEDIR : 0));
}

static int fill(const struct survey *survey, const struct past_path *entry, int to)
{
    AUTO_CLOSE int from = to < 0 ? to : old_content_open(survey, entry);
    struct file_state old;
    int r = from < 0 ? from : file_state_of(from, &old);
    if (r == 0)
        r = or_errno(ftruncate(to, 0));
    return r < 0 ? r : content_copy(from, to, old.size);
}

static bool link_from(const struct survey *survey, const struct past_path *other,
                      const struct file_state *expected, const struct spot *spot)
{
    if (!other)
        return false;
    AUTO(spot_done) struct spot from = spot_find(survey, other->path);
    return S_ISREG(from.state.mode) && (!expected || is_same_object(&from.state, expected)) &&
           linkat(from.parent, from.name, spot->parent, spot->name, 0) == 0;
}

/* The file itself comes back where that shares it with nothing new. Another run's stays its own. */
static bool move_back(const struct survey *survey, const struct past_path *entry,
                      const struct spot *spot)
{
    const struct content_folder *folder = old_content_folder(survey, entry, "held");
    struct content_name name = content_name(&entry->before, "held");
    struct stat held;
    return folder && (folder == survey->folders || folder->is_of_undo) &&
           fstatat(folder->fd, name.text, &held, 0) == 0 &&
           (entry->before.links > 1 || held.st_nlink == 1) &&
           renameat2(folder->fd, name.text, spot->parent, spot->name, RENAME_NOREPLACE) == 0;
}

static int make_file(struct restoration *job, const struct past_path *entry,
                     const struct spot *spot)
{
    const struct survey *survey = job->survey;
    if (entry->before.links > 1) {
        const struct past_path *first =
            *(struct past_path **)tsearch(entry, &job->shared, compare_old_files);
        if ((first != entry && job->is_due[first - survey->run.paths] &&
             link_from(survey, first, NULL, spot)) ||
            link_from(survey, survey_find_live(survey, &entry->before), &entry->before, spot))
            return 0;
    }
    if (move_back(survey, entry, spot))
        return 0;
    AUTO_CLOSE int fd = file_open(spot->parent, spot->name, O_WRONLY | O_CREAT | O_EXCL, 0600, 0);
    return fill(survey, entry, fd);
}

static int make(struct restoration *job, const struct past_path *entry, const struct spot *spot)
{
    mode_t type = entry->before.mode & S_IFMT;
    if (type == S_IFREG)
        return make_file(job, entry, spot);
    return or_errno(type == S_IFDIR   ? mkdirat(spot->parent, spot->name, 0700)
                    : type == S_IFLNK ? symlinkat(entry->link, spot->parent, spot->name)
                                      : mknodat(spot->parent, spot->name, type | 0600, 0));
}

static const char *extended_to_restore(const struct past_path *entry)
{
    return entry->attributes_differ || !can_stay(entry) ? entry->extended : EXTENDED_UNKNOWN;
}

static int set_attributes(int file, const struct file_state *now, const struct file_state *old,
                          const char *extended)
{
    /* Only root can give a file away, the user may have left that group, and the rest still counts.
     */
    if ((now->group != old->group && fchownat(file, "", (uid_t)-1, old->group, AT_EMPTY_PATH) < 0 &&
         errno != EPERM) ||
        (now->owner != old->owner && fchownat(file, "", old->owner, (gid_t)-1, AT_EMPTY_PATH) < 0 &&
         errno != EPERM))
        return -errno;
    int of_extended = extended_restore(file, extended);
    int r = S_ISLNK(old->mode) ? 0 : or_errno(chmod(own_fd_path(file).text, old->mode & 07777));
    const struct timespec times[] = { old->accessed, old->modified };
    return r < 0 ? r : or_errno(utimensat(file, "", times, AT_EMPTY_PATH)) ?: of_extended;
}

/* A name that has just been made cannot stand for the file's present state, which other names still
 * show. This is the one case in which the workspace is searched, and only once. */
static int announce_other_names(struct restoration *job)
{
    if (job->has_searched)
        return 0;
    job->has_searched = true;
    AUTO_FREE char *root = string_format("%s/.", job->survey->run.workspace);
    FTS *walk = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    int r = walk ? 0 : -ENOMEM;
    for (const FTSENT *found; r == 0 && (found = fts_read(walk));) {
        if (found->fts_info != FTS_F)
            continue;
        const char *path = &found->fts_path[strlen(root) + 1];
        AUTO(spot_done) struct spot spot = spot_find(job->survey, path);
        if (tfind(&(struct past_path){ .before = spot.state }, &job->shared, compare_old_files))
            r = announce(job, JOURNAL_SETS, path, spot.file);
    }
    if (walk)
        fts_close(walk);
    return r;
}

/* The user may have removed one since, or have put the file in one that the run made. */
static void make_folders_above(const struct restoration *job, const char *path)
{
    size_t start = path[0] == '/' ? strlen(job->survey->run.repository) : 0;
    for (const char *slash = &path[start]; *slash && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = string_copy_n(path, (size_t)(slash - path));
        AUTO(spot_done) struct spot spot = spot_find(job->survey, folder);
        if (spot.file == -ENOENT && announce(job, JOURNAL_SETS, folder, spot.file) == 0)
            mkdirat(spot.parent, spot.name, 0777);
    }
}

static int bring_back(struct restoration *job, const struct past_path *entry)
{
    const struct survey *survey = job->survey;
    AUTO(spot_done) struct spot spot = spot_find(survey, entry->path);
    if (spot.parent == -ENOENT) {
        make_folders_above(job, entry->path);
        spot = spot_find(survey, entry->path);
    }
    int r = spot.parent < 0 ? spot.parent : announce(job, JOURNAL_SETS, entry->path, spot.file);
    if (r == 0 && !can_stay(entry) && (r = make(job, entry, &spot)) == 0)
        spot_look(&spot);
    if (r < 0 || spot.file < 0)
        return r < 0 ? r : spot.file;
    if ((spot.state.mode & S_IFMT) != (entry->before.mode & S_IFMT))
        return -EEXIST;
    if (S_ISDIR(spot.state.mode))
        return 0;
    bool is_itself = S_ISREG(spot.state.mode) && is_same_object(&spot.state, &entry->before);
    if (is_itself) {
        unlinkat(survey->folders[0].fd, content_name(&entry->before, "held").text, 0);
        if (entry->before.links > 1)
            *(const struct past_path **)tsearch(entry, &job->shared, compare_old_files) = entry;
    }
    bool needs_content = is_itself && old_content_source(survey, entry) == CONTENT_COPIED &&
                         !old_content_equals(survey, entry, spot.file, &spot.state);
    /* Content is known by its time, so it must be kept even if only that changes. */
    bool changes_stamp = needs_content || !has_same_stamp(&spot.state, &entry->before);
    if (is_itself && !can_stay(entry) && spot.state.links > 1 &&
        (changes_stamp || spot.state.mode != entry->before.mode ||
         !extended_are(spot.file, entry->extended)))
        r = announce_other_names(job);
    if (r == 0 && changes_stamp)
        r = announce(job, JOURNAL_WRITES, entry->path, spot.file);
    if (r == 0 && needs_content) {
        AUTO_CLOSE int fd = content_open(spot.file, O_WRONLY);
        r = fill(survey, entry, fd);
    }
    return r < 0
               ? r
               : set_attributes(spot.file, &spot.state, &entry->before, extended_to_restore(entry));
}

static int close_directory(const struct restoration *job, const struct past_path *entry,
                           bool is_due)
{
    bool is_restored = is_due && S_ISDIR(entry->before.mode);
    if (!is_restored && (!S_ISDIR(entry->now.mode) || (entry->now.mode & S_IRWXU) == S_IRWXU))
        return 0;
    AUTO(spot_done) struct spot spot = spot_find(job->survey, entry->path);
    if (!S_ISDIR(spot.state.mode))
        return 0;
    return set_attributes(spot.file, &spot.state, is_restored ? &entry->before : &entry->now,
                          is_restored ? extended_to_restore(entry) : EXTENDED_UNKNOWN);
}

static void restore_all(struct restoration *job)
{
    const struct past_run *run = &job->survey->run;
    for (size_t i = 0; i < run->path_count; i++)
        if (job->is_due[i] && !can_stay(&run->paths[i]))
            hold_if_shared(job, &run->paths[i]);
    int r;
    for (size_t i = run->path_count; i-- > 0;)
        if (job->is_due[i] && !can_stay(&run->paths[i]) && (r = clear(job, &run->paths[i])) < 0)
            leave(job, &run->paths[i],
                  r == -ENOTEMPTY ? "it holds files that are not being undone" : strerror(-r));
    for (size_t i = 0; i < run->path_count; i++)
        if (job->is_due[i] && run->paths[i].before.mode &&
            (r = bring_back(job, &run->paths[i])) < 0)
            leave(job, &run->paths[i], strerror(-r));
    for (size_t i = run->path_count; i-- > 0;) {
        const struct past_path *entry = &run->paths[i];
        if ((r = close_directory(job, entry, job->is_due[i])) < 0)
            leave(job, entry, strerror(-r));
        job->result->restored_count +=
            job->is_due[i] && (is_file(entry->before.mode) || is_file(entry->now.mode));
    }
}

int restore_run(struct survey *survey, bool is_forced, struct restore_result *result,
                struct error *err)
{
    const struct past_run *run = &survey->run;
    /* With a limit, it could push out the very run that it undoes. */
    static const struct journal_settings unlimited = { .bytes_max = UINT64_MAX,
                                                       .runs_max = SIZE_MAX };
    AUTO_FREE char *title = string_format("box undo --run %" PRId64, run->number);
    struct restoration job = { .survey = survey, .result = result };
    int r = journal_open(&(struct journal_setup){ .box_dir = survey->config->box_dir,
                                                  .workspace = run->workspace,
                                                  .repository = run->repository,
                                                  .settings = &unlimited,
                                                  .run_id = "",
                                                  .title = title,
                                                  .undone_run = run->number },
                         &job.journal, err);
    if (r < 0)
        return r;
    result->undo_number = journal_number(job.journal);
    *ARRAY_APPEND(survey->folders, survey->folder_count) =
        (struct content_folder){ run_folder_open(survey->shelf.folder, result->undo_number), true };

    survey_take(survey, open_up, &job);
    repositories_spare_objects(survey, is_forced);
    AUTO_FREE bool *is_due = job.is_due = memory_zeroed(run->path_count + 1, sizeof(bool));
    for (size_t i = 0; i < run->path_count; i++) {
        is_due[i] = is_changed(&run->paths[i]);
        const char *objection = is_due[i] ? restore_objection(&run->paths[i], is_forced) : NULL;
        if (objection)
            leave(&job, &run->paths[i], objection);
    }
    restore_all(&job);
    tdestroy(job.shared, memory_leave);
    struct journal_totals totals = { 0 };
    journal_close(job.journal, &totals);
    strings_done(&totals.given_up);
    return 0;
}
