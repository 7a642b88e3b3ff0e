/* What is kept before each change.
 *
 * A path gets an entry the first time that a change concerns it. Content is kept by inode, and only
 * when it is about to be lost, so moving a tree copies nothing. */
#include <fcntl.h>
#include <search.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/sys/directory.h"
#include "policy/map.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/journal/content.h"
#include "supervisor/journal/extended.h"
#include "supervisor/journal/state.h"

enum {
    COMMAND_BYTES_MAX = 512,
    TREE_DEPTH_MAX = 256,
};

int compare_kept_inodes(const void *a, const void *b)
{
    return file_state_compare(&((const struct kept_path *)a)->before,
                              &((const struct kept_path *)b)->before);
}

struct kept_path *find_original(struct journal *journal, const struct file_state *file)
{
    struct kept_path key = { .before = *file };
    void *node = S_ISREG(file->mode) ? tfind(&key, &journal->by_inode, compare_kept_inodes) : NULL;
    return node ? *(struct kept_path **)node : NULL;
}

static struct kept_path *find_entry(struct journal *journal, const char *path)
{
    void *node = path ? tfind(&(struct kept_path){ .path = path }, &journal->by_path,
                              compare_leading_strings)
                      : NULL;
    return node ? *(struct kept_path **)node : NULL;
}

static bool is_near(const struct journal *journal, const char *path)
{
    return path && (path_is_within(path, journal->workspace_path) ||
                    (journal->repository_path && path_is_within(path, journal->repository_path)));
}

/* As an entry spells it. NULL for a path that the journal does not cover. */
static const char *relative(struct journal *journal, const char *path)
{
    const char *top = journal->workspace_path;
    if (!path || !path_is_within(path, top))
        return is_near(journal, path) ? path : NULL;
    const char *rest = &path[strlen(top)];
    rest += *rest == '/';
    return !*rest ? "." : room_is_given_up(journal, rest) ? NULL : rest;
}

static void add_command(struct buffer *records, pid_t author)
{
    AUTO_FREE char *path = string_format("/proc/%d/cmdline", author);
    char text[COMMAND_BYTES_MAX + 1];
    int len = file_read_head(AT_FDCWD, path, text, sizeof(text));
    for (int i = 0; i + 1 < len; i++)
        text[i] = text[i] ?: ' ';
    record_add(records, RECORD_COMMAND, text);
}

static int store(struct journal *journal, const struct buffer *records)
{
    int r = ticker_start(&journal->pulse);
    if (r < 0 || (r = room_take(journal, records->len)) < 0)
        return r;
    r = journal_append(journal, records);
    if (r < 0)
        journal->bytes -= records->len;
    return r;
}

static int store_entry(struct journal *journal, pid_t author, const char *path, int file,
                       const struct file_state *state, const char *extended)
{
    if (journal->entry_count >= JOURNAL_PATHS_MAX)
        return -EFBIG;
    AUTO_BUFFER struct buffer records =
        buffer_with_limit(JOURNAL_RECORD_BYTES_MAX + EXTENDED_TEXT_BYTES_MAX);
    if (author != journal->author)
        add_command(&records, author);
    char link[PATH_MAX];
    int r = S_ISLNK(state->mode) ? link_read(file, "", link) : 0;
    if (r > 0)
        record_add(&records, RECORD_LINK, link);
    if (state->mode && state->owner != journal->user)
        buffer_printf(&records, RECORD_OWNER " %u%c", state->owner, '\0');
    if (*extended)
        buffer_printf(&records, RECORD_EXTENDED " %s%c", extended, '\0');
    buffer_append_string(&records, RECORD_BEFORE " ");
    file_state_write(&records, state);
    buffer_append(&records, path, strlen(path) + 1);
    if (r < 0 || (r = store(journal, &records)) < 0)
        return r;
    journal->author = author;
    return 0;
}

/* A file that its owner cannot read needs a chmod first, and `file` may be on a read-only mount. */
static char *describe_attributes(const struct journal *journal, const char *path, int file,
                                 const struct file_state *now)
{
    struct file_state found;
    AUTO_CLOSE int own =
        now->mode & S_IRUSR ? -1 : file_state_find(journal->workspace, path, &found);
    return extended_describe(own >= 0 && is_same_object(&found, now) ? own : file);
}

static int add_entry(struct journal *journal, pid_t author, const char *path, int file,
                     const struct file_state *now)
{
    /* A file that had one name cannot turn up under another: its number has been used again. */
    struct kept_path *first = find_original(journal, now);
    if (first && first->before.links == 1) {
        tdelete(first, &journal->by_inode, compare_kept_inodes);
        first = NULL;
    }
    const struct file_state *before = first ? &first->before : now;
    AUTO_FREE char *extended = first       ? string_copy(first->extended)
                               : now->mode ? describe_attributes(journal, path, file, now)
                                           : string_copy("");
    int r = store_entry(journal, author, path, file, before, extended);
    if (r < 0)
        return r;

    const char *shared = S_ISREG(now->mode) && before->links > 1 ? extended : "";
    size_t size = strlen(path) + 1, shared_size = strlen(shared) + 1;
    struct kept_path *entry = memory_zeroed(1, sizeof(*entry) + size + shared_size);
    char *texts = (char *)(entry + 1);
    *entry = (struct kept_path){ .path = memcpy(texts, path, size),
                                 .before = *before,
                                 .index = journal->entry_count,
                                 .extended_hash = hash_bytes(0, slice_of_string(extended)),
                                 .extended = memcpy(&texts[size], shared, shared_size) };
    *ARRAY_APPEND(journal->entries, journal->entry_count) = entry;
    tsearch(entry, &journal->by_path, compare_leading_strings);
    if (first)
        first->has_other_entries = true;
    if (S_ISREG(now->mode))
        entry->first =
            *(struct kept_path **)tsearch(entry, &journal->by_inode, compare_kept_inodes);
    return 0;
}

/* Gives the name an entry if it needs one, and says what is there. */
static int note(struct journal *journal, const struct journal_change *change,
                struct journal_name name, struct file_state *ret)
{
    *ret = (struct file_state){ 0 };
    int r = name.file < 0 ? 0 : file_state_of(name.file, ret);
    const char *path = relative(journal, name.path);
    if (r < 0 || !path)
        return r;
    if (strlen(path) >= PATH_MAX)
        return -ENAMETOOLONG;
    struct kept_path *entry = find_entry(journal, path);
    if (!entry && (r = add_entry(journal, change->author, path, name.file, ret)) < 0)
        return r;
    entry = entry ?: journal->entries[journal->entry_count - 1];
    entry->turn = change->turn;
    entry->is_left_known = false;
    return 0;
}

static int copy(struct journal *journal, int file, const struct file_state *now)
{
    struct kept_path *original = find_original(journal, now);
    if (!original || original->is_copied)
        return 0;
    int r = room_take(journal, now->size);
    if (r == 0 && (r = content_store(journal->run, file, &original->before, now->size)) < 0)
        journal->bytes -= now->size;
    original->is_copied = r == 0;
    return r;
}

static int note_other_names(struct journal *journal, const struct journal_change *change,
                            const struct file_state *file)
{
    struct strings *paths = other_names_find(journal, file);
    for (size_t i = 0; paths && i < paths->count; i++) {
        const char *path = relative(journal, paths->items[i]);
        struct file_state state;
        AUTO_CLOSE int fd = path ? file_state_find(journal->workspace, path, &state) : -ENOENT;
        int r = fd >= 0 && is_same_object(&state, file)
                    ? note(journal, change, (struct journal_name){ paths->items[i], fd }, &state)
                    : 0;
        if (r < 0)
            return r;
    }
    if (paths)
        strings_done(paths);
    return 0;
}

/* The name is about to go. Holding the inode costs no time, but other names would see it. */
static int hold(struct journal *journal, const struct journal_change *change,
                struct journal_name name, const struct file_state *now)
{
    struct kept_path *original = find_original(journal, now);
    if (!original || original->is_held)
        return 0;
    if (original->before.links == 1 && (original->is_copied || now->links > 1))
        return copy(journal, name.file, now);
    int r = room_take(journal, original->before.size);
    if (r < 0)
        return r;
    original->is_held = linkat(AT_FDCWD, name.path, journal->run,
                               content_name(&original->before, "held").text, 0) == 0;
    if (original->is_held)
        return 0;
    journal->bytes -= original->before.size;
    /* On another file system, it can come back as a link only from one of those. */
    r = note_other_names(journal, change, now);
    return r < 0 ? r : copy(journal, name.file, now);
}

static void carry(struct journal *journal, struct journal_change *change, const char *path)
{
    struct kept_path *entry = find_entry(journal, relative(journal, path));
    if (entry)
        *ARRAY_APPEND(change->carried, change->carried_count) = entry;
}

/* This goes by names, since an editor outside may give the file another inode at any time. */
static int note_origin(struct journal *journal, const char *old_path, const char *new_path)
{
    const struct kept_path *from = find_entry(journal, relative(journal, old_path));
    struct kept_path *to = find_entry(journal, relative(journal, new_path));
    if (!from || !to || (!from->origin && !from->first))
        return 0;
    to->origin = from->origin ?: from;
    AUTO_BUFFER struct buffer record = buffer_with_limit(KIB);
    buffer_printf(&record, RECORD_MOVED " %zu %zu%c", to->index, to->origin->index, '\0');
    return store(journal, &record);
}

static int keep_transfer(struct journal *journal, struct journal_change *change,
                         struct journal_name from, struct journal_name to, unsigned depth);

static int keep_children(struct journal *journal, struct journal_change *change,
                         struct journal_name from, struct journal_name to, unsigned depth)
{
    AUTO_STRINGS struct strings names = { 0 };
    /* On EXDEV, `mv` goes file by file. */
    int r = depth > TREE_DEPTH_MAX ? -EXDEV : directory_list(from.file, &names);
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *old_path = path_join(from.path, name);
        AUTO_FREE char *new_path = path_join(to.path, name);
        AUTO_CLOSE int file = file_open(from.file, name, O_PATH | O_NOFOLLOW, 0, 0);
        AUTO_CLOSE int other =
            to.file < 0 ? -1 : file_open(to.file, name, O_PATH | O_NOFOLLOW, 0, 0);
        /* With anything in its way, the move fails. */
        if (other >= 0 || file == -ENOENT)
            continue;
        if (other == -EACCES)
            return other;
        r = file < 0 ? file
                     : keep_transfer(journal, change, (struct journal_name){ old_path, file },
                                     (struct journal_name){ new_path, -1 }, depth + 1);
        carry(journal, change, old_path);
        carry(journal, change, new_path);
    }
    return r;
}

static int keep_transfer(struct journal *journal, struct journal_change *change,
                         struct journal_name from, struct journal_name to, unsigned depth)
{
    struct file_state moved, replaced;
    bool leaves = !relative(journal, to.path);
    int r = note(journal, change, from, &moved);
    if (r < 0 || (r = note(journal, change, to, &replaced)) < 0 ||
        (r = hold(journal, change, to, &replaced)) < 0)
        return r;
    if (!S_ISDIR(moved.mode))
        return leaves ? copy(journal, from.file, &moved) : note_origin(journal, from.path, to.path);
    /* Even a tree that was given up can hold what the run has moved there. */
    return change->effect == JOURNAL_MOVES ? keep_children(journal, change, from, to, depth) : 0;
}

static int keep(struct journal *journal, struct journal_change *change)
{
    if (change->effect == JOURNAL_MOVES || change->effect == JOURNAL_LINKS)
        return keep_transfer(journal, change, change->subject, change->new_name, 0);
    struct file_state now;
    int r = note(journal, change, change->subject, &now);
    /* A mode comes back through any name that has an entry. */
    if (r < 0 || (change->effect == JOURNAL_SETS && relative(journal, change->subject.path)))
        return r;
    if (change->effect == JOURNAL_REMOVES)
        return hold(journal, change, change->subject, &now);
    r = note_other_names(journal, change, &now);
    return r < 0 || change->effect == JOURNAL_SETS ? r : copy(journal, change->subject.file, &now);
}

static bool lacks_room(int r)
{
    return r == -EFBIG || r == -ENOSPC || r == -EDQUOT;
}

static bool may_change_through_link(const struct journal *journal,
                                    const struct journal_change *change)
{
    struct stat file, workspace;
    return (change->effect == JOURNAL_WRITES || change->effect == JOURNAL_SETS) &&
           change->has_hard_links && fstat(change->subject.file, &file) == 0 &&
           fstat(journal->workspace, &workspace) == 0 && file.st_dev == workspace.st_dev;
}

int journal_before(struct journal *journal, struct journal_change *change, struct error *err)
{
    if (!is_near(journal, change->subject.path) && !is_near(journal, change->new_name.path) &&
        !may_change_through_link(journal, change))
        return 0;
    pthread_mutex_lock(&journal->lock);
    change->turn = ++journal->turn;
    int r = keep(journal, change);
    while (lacks_room(r) && (room_give_up_trees(journal, relative(journal, change->subject.path)) ||
                             room_give_up_trees(journal, relative(journal, change->new_name.path))))
        r = keep(journal, change);
    pthread_mutex_unlock(&journal->lock);

    if (r == -EFBIG)
        return error_set(err, -ENOSPC,
                         "this change could not be undone, because the run has filled its journal; "
                         "start a new run, raise `max_mib` in [journal], or list the folder in its "
                         "`rebuildable`");
    if (lacks_room(r))
        return error_set(err, r,
                         "this change could not be undone, because the disk that holds %s is full; "
                         "free some space there",
                         journal->folder_path);
    return r < 0 ? error_system(err, r, "cannot keep what is there for `box undo`") : 0;
}

static void note_left(struct journal *journal, const struct journal_change *change,
                      struct kept_path *entry)
{
    if (!entry)
        return;
    struct file_state now;
    AUTO_CLOSE int fd = file_state_find(journal->workspace, entry->path, &now);
    /* Of two changes that overlap, either may have come last. */
    entry->is_left_known = entry->turn == change->turn && (fd >= 0 || fd == -ENOENT);
    entry->left_inode = now.inode;
    entry->left_born_ns = now.born_ns;
}

void journal_after(struct journal *journal, struct journal_change *change)
{
    if (change->turn == 0)
        return;
    pthread_mutex_lock(&journal->lock);
    note_left(journal, change, find_entry(journal, relative(journal, change->subject.path)));
    note_left(journal, change, find_entry(journal, relative(journal, change->new_name.path)));
    for (size_t i = 0; i < change->carried_count; i++)
        note_left(journal, change, change->carried[i]);
    pthread_mutex_unlock(&journal->lock);
    free(take_ptr(&change->carried));
}
