/* Keeps the journal within its size and its number of runs. */
#include <fcntl.h>
#include <search.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/directory.h"
#include "supervisor/journal/state.h"

static uint64_t size_of_run(const struct journal *journal, int64_t number)
{
    AUTO_CLOSE int run = run_folder_open(journal->folder, number);
    struct run_end end;
    if (run_end_read(run, &end) == 0)
        return (uint64_t)end.bytes;
    AUTO_STRINGS struct strings names = { 0 };
    uint64_t bytes = 0;
    struct stat status;
    for (size_t i = directory_list(run, &names) < 0 ? names.count : 0; i < names.count; i++)
        if (fstatat(run, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += (uint64_t)status.st_size;
    return bytes;
}

static void remove_oldest_run(struct journal *journal)
{
    int64_t number = journal->older.numbers[journal->removed_count++];
    uint64_t bytes = size_of_run(journal, number);
    journal->older_bytes -= bytes < journal->older_bytes ? bytes : journal->older_bytes;
    AUTO_FREE char *path = string_format("%s/%" PRId64, journal->folder_path, number);
    AUTO_FREE char *entries = string_format("%s/" JOURNAL_ENTRIES, path);
    unlink(entries); /* first, so that a run is never listed with only a part of its content */
    file_remove_tree(path);
}

int room_take(struct journal *journal, uint64_t bytes)
{
    uint64_t max = journal->settings->bytes_max;
    if (bytes > max || journal->bytes > max - bytes)
        return -EFBIG;
    for (size_t i = 0; !journal->knows_older_bytes && i < journal->older.count; i++)
        journal->older_bytes += size_of_run(journal, journal->older.numbers[i]);
    journal->knows_older_bytes = true;
    journal->bytes += bytes;
    while (journal->older_bytes > max - journal->bytes &&
           journal->removed_count < journal->older.count)
        remove_oldest_run(journal);
    return 0;
}

void room_remove_surplus_runs(struct journal *journal)
{
    while (journal->older.count - journal->removed_count >= journal->settings->runs_max)
        remove_oldest_run(journal);
}

bool room_is_given_up(struct journal *journal, const char *path)
{
    if (journal->given_up_trees.count == 0)
        return false;
    AUTO_FREE char *tree = string_copy(path);
    for (char *slash; (slash = strrchr(tree, '/'));) {
        *slash = '\0';
        if (string_set_has(&journal->given_up, tree))
            return true;
    }
    return false;
}

static void give_up_tree_of(struct journal *journal, const char *path)
{
    if (!path || path[0] == '/' || room_is_given_up(journal, path))
        return;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        size_t len = (size_t)(slash - path);
        AUTO_FREE char *tree = string_copy_n(path, len);
        if (strings_contain(&journal->settings->rebuildable, tree) ||
            is_rebuildable_tree(journal->workspace, path, len)) {
            string_set_add(&journal->given_up, tree);
            strings_add_owned(&journal->given_up_trees, take_ptr(&tree));
            return;
        }
    }
}

static void discard(struct journal *journal, struct kept_path *entry, bool *is_kept,
                    const char *kind)
{
    if (*is_kept && unlinkat(journal->run, content_name(&entry->before, kind).text, 0) == 0)
        journal->bytes -= entry->before.size < journal->bytes ? entry->before.size : journal->bytes;
    *is_kept = false;
}

bool room_give_up_trees(struct journal *journal, const char *path)
{
    size_t earlier_count = journal->given_up_trees.count, first_new = journal->searched_count;
    give_up_tree_of(journal, path);
    for (; journal->searched_count < journal->entry_count; journal->searched_count++)
        give_up_tree_of(journal, journal->entries[journal->searched_count]->path);
    if (journal->given_up_trees.count == earlier_count)
        return false;

    for (size_t i = first_new; i < journal->entry_count; i++) {
        struct kept_path *entry = journal->entries[i];
        if (entry->first != entry || entry->has_other_entries ||
            find_original(journal, &entry->before) != entry ||
            !room_is_given_up(journal, entry->path))
            continue;
        discard(journal, entry, &entry->is_held, "held");
        discard(journal, entry, &entry->is_copied, "copy");
        tdelete(entry, &journal->by_inode, compare_kept_inodes);
    }
    /* On a disk that is still full, `box undo` finds the content missing and says that instead. */
    for (size_t i = earlier_count; i < journal->given_up_trees.count; i++) {
        AUTO_BUFFER struct buffer record = buffer_with_limit(JOURNAL_RECORD_BYTES_MAX);
        record_add(&record, RECORD_GIVEN_UP, journal->given_up_trees.items[i]);
        if (journal_append(journal, &record) < 0)
            break;
    }
    return true;
}
