/* The start and the end of one run's journal. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <search.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "policy/map.h"
#include "supervisor/journal/extended.h"
#include "supervisor/journal/state.h"

enum {
    TEXT_BYTES_MAX = 2 * PATH_MAX
};

void record_add(struct buffer *records, const char *word, const char *text)
{
    buffer_printf(records, "%s %.*s%c", word, TEXT_BYTES_MAX, text, '\0');
}

int journal_append(struct journal *journal, const struct buffer *records)
{
    int r = file_write_all(journal->records, buffer_slice(records));
    if (r == 0)
        journal->records_len += (off_t)records->len;
    else if (ftruncate(journal->records, journal->records_len) < 0)
        fd_close(&journal->records); /* whatever followed a torn record would be misread */
    return r;
}

static void pulse(void *context)
{
    struct journal *journal = context;
    AUTO_LOCK(&journal->lock);
    futimens(journal->records, NULL);
}

static void journal_release(struct journal **address)
{
    struct journal *journal = *address;
    if (!journal)
        return;
    other_names_free(journal);
    tdestroy(journal->by_inode, memory_leave);
    tdestroy(journal->by_path, free);
    string_set_done(&journal->given_up);
    strings_done(&journal->given_up_trees);
    free(journal->entries);
    free(journal->older.numbers);
    free(journal->folder_path);
    free(journal->workspace_path);
    free(journal->repository_path);
    fd_close(&journal->records);
    fd_close(&journal->workspace);
    fd_close(&journal->run);
    fd_close(&journal->lock_file);
    fd_close(&journal->folder);
    free(journal);
}

static int write_head(struct journal *journal, const struct journal_setup *setup)
{
    AUTO_BUFFER struct buffer head = buffer_with_limit(JOURNAL_RECORD_BYTES_MAX);
    AUTO_FREE char *format = string_format(RECORD_FORMAT " %d %" PRId64 " %" PRId64,
                                           JOURNAL_VERSION, clock_wall_ns(), setup->undone_run);
    record_add(&head, format, setup->run_id);
    record_add(&head, RECORD_WORKSPACE, setup->workspace);
    if (setup->repository)
        record_add(&head, RECORD_REPOSITORY, setup->repository);
    record_add(&head, RECORD_TITLE, setup->title);
    if (setup->unseen_writer)
        record_add(&head, RECORD_PARTIAL, setup->unseen_writer);
    return journal_append(journal, &head);
}

static int make_run(struct journal *journal, const struct journal_setup *setup)
{
    int r = run_list_read(journal->folder, &journal->older);
    const struct run_list *older = &journal->older;
    journal->number = older->count > 0 ? older->numbers[older->count - 1] + 1 : 1;
    AUTO_FREE char *name = string_format("%" PRId64, journal->number);
    if (r < 0 || (r = or_errno(mkdirat(journal->folder, name, 0700))) < 0)
        return r;
    journal->run = run_folder_open(journal->folder, journal->number);
    if (journal->run < 0)
        return journal->run;
    journal->records =
        file_open(journal->run, JOURNAL_ENTRIES, O_WRONLY | O_CREAT | O_APPEND, 0600, 0);
    r = journal->records < 0 ? journal->records : write_head(journal, setup);
    if (r < 0) {
        unlinkat(journal->run, JOURNAL_ENTRIES, 0);
        unlinkat(journal->folder, name, AT_REMOVEDIR);
    }
    return r;
}

static int lock_folder(struct journal *journal)
{
    if (mkdir(journal->folder_path, 0700) < 0 && errno != EEXIST)
        return or_errno(-1);
    journal->folder = file_open(AT_FDCWD, journal->folder_path, O_DIRECTORY | O_NOFOLLOW, 0, 0);
    if (journal->folder < 0)
        return journal->folder;
    journal->lock_file = file_open(journal->folder, JOURNAL_LOCK, O_WRONLY | O_CREAT, 0600, 0);
    if (journal->lock_file < 0)
        return journal->lock_file;
    return or_errno(fcntl(journal->lock_file, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }));
}

int journal_open(const struct journal_setup *setup, struct journal **ret, struct error *err)
{
    AUTO(journal_release) struct journal *journal = NEW(struct journal);
    *journal = (struct journal){ .settings = setup->settings,
                                 .folder_path = path_join(setup->box_dir, JOURNAL_FOLDER),
                                 .workspace_path = string_copy(setup->workspace),
                                 .repository_path =
                                     setup->repository ? string_copy(setup->repository) : NULL,
                                 .user = geteuid(),
                                 .folder = -1,
                                 .lock_file = -1,
                                 .run = -1,
                                 .records = -1,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .pulse = { pulse, journal, .period_ms = JOURNAL_PULSE_MS } };
    journal->workspace =
        file_open(AT_FDCWD, setup->workspace, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (journal->workspace < 0)
        return error_system(err, journal->workspace, "cannot open %s", setup->workspace);
    int r = lock_folder(journal);
    if (r == -EWOULDBLOCK)
        return error_set(err, r, "the box is running, or a run of it is being undone");
    if (r < 0 || (r = make_run(journal, setup)) < 0)
        return error_system(err, r, "cannot start a journal in %s", journal->folder_path);
    *ret = take_ptr(&journal);
    return 0;
}

int64_t journal_number(const struct journal *journal)
{
    return journal->number;
}

static void count(const struct kept_path *entry, const struct file_state *now,
                  bool has_new_attributes, struct journal_totals *totals)
{
    const struct file_state *before = &entry->before;
    bool has_file = (before->mode && !S_ISDIR(before->mode)) || (now->mode && !S_ISDIR(now->mode));
    if (!has_file ||
        (is_same_object(before, now) && before->mode == now->mode && !has_new_attributes &&
         (before->changed_ns == now->changed_ns || !entry->first || !entry->first->is_copied)))
        return;
    if (entry->path[0] == '/' || text_starts_with(entry->path, ".git/") ||
        strstr(entry->path, "/.git/"))
        totals->changed_git |= !text_equal(path_last_name(entry->path), "index");
    else
        totals->changed_count++;
}

/* A file that still has a name in the workspace must not seem to have one more. */
static void let_go(struct journal *journal, const struct file_state *now)
{
    struct kept_path *original = find_original(journal, now);
    if (!original || !original->is_held)
        return;
    original->is_held = false;
    unlinkat(journal->run, content_name(&original->before, "held").text, 0);
    journal->bytes -= original->before.size;
}

static void note_end_of(struct journal *journal, size_t index, struct buffer *records,
                        struct journal_totals *totals)
{
    const struct kept_path *entry = journal->entries[index];
    struct file_state now;
    AUTO_CLOSE int fd = file_state_find(journal->workspace, entry->path, &now);
    if (fd < 0 && fd != -ENOENT)
        return;
    bool is_from_outside = entry->is_left_known && !S_ISDIR(now.mode) &&
                           (now.inode != entry->left_inode || now.born_ns != entry->left_born_ns);
    AUTO_FREE char *extended = entry->before.mode && now.mode ? extended_describe(fd) : NULL;
    bool has_new_attributes =
        extended && hash_bytes(0, slice_of_string(extended)) != entry->extended_hash;
    buffer_printf(records, RECORD_AFTER " %zu %d %u %" PRId64 " %ld %ld %" PRId64 " %d%c", index,
                  is_from_outside, now.mode, (int64_t)now.size, now.modified.tv_sec,
                  now.modified.tv_nsec, (int64_t)now.inode, has_new_attributes, '\0');
    count(entry, &now, has_new_attributes, totals);
    let_go(journal, &now);
}

/* If this cannot be stored, the run counts as one that was killed. */
static int note_end(struct journal *journal, struct journal_totals *totals)
{
    AUTO_BUFFER struct buffer records = buffer_with_limit(JOURNAL_RECORD_BYTES_MAX);
    off_t earlier_len = journal->records_len;
    int r = 0;
    for (size_t i = 0; i < journal->entry_count; i++) {
        note_end_of(journal, i, &records, totals);
        if (records.len < JOURNAL_RECORD_BYTES_MAX / 2 && i + 1 < journal->entry_count)
            continue;
        r = r < 0 ? r : journal_append(journal, &records);
        buffer_truncate(&records, 0);
    }
    journal->bytes += (uint64_t)(journal->records_len - earlier_len);
    struct run_end end = { clock_wall_ns(), totals->changed_count, (int64_t)journal->bytes };
    return r < 0 ? r : run_end_write(journal->run, &end);
}

void journal_close(struct journal *journal, struct journal_totals *totals)
{
    if (!journal)
        return;
    room_remove_surplus_runs(journal);
    note_end(journal, totals);
    strings_extend(&totals->given_up, &journal->given_up_trees, 0);
    ticker_stop(&journal->pulse);
    journal_release(&journal);
}
