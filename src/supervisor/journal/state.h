/* What the files of the journal share. The journal's lock is held throughout. */
#pragma once

#include <pthread.h>

#include "lib/base/string_set.h"
#include "lib/sys/thread.h"
#include "supervisor/journal/format.h"
#include "supervisor/journal/journal.h"

enum {
    JOURNAL_PATHS_MAX = 2000000,
    JOURNAL_RECORD_BYTES_MAX = 64 * KIB,
};

/* A path, and what was there before. */
struct kept_path {
    const char *path; /* first, as the key of `by_path` */
    struct file_state before;
    uint64_t extended_hash;
    const char *extended; /* the text itself, if another name may come to need it */
    /* For a regular file: the first entry of its inode, which stands for the content. */
    struct kept_path *first;
    bool is_held, is_copied, has_other_entries;
    size_t index;
    const struct kept_path *origin; /* where the last old file that was moved here came from */

    /* What the box's own latest change left here. Anything else at the end came from outside. */
    uint64_t turn, left_inode;
    int64_t left_born_ns;
    bool is_left_known;
};

struct journal {
    const struct journal_settings *settings;
    char *folder_path, *workspace_path, *repository_path;
    int folder, lock_file, run, workspace, records;
    int64_t number;
    uid_t user;

    pthread_mutex_t lock;
    struct kept_path **entries; /* in the order of their records */
    size_t entry_count;
    void *by_path, *by_inode; /* trees of search.h */
    struct string_set given_up;
    struct strings given_up_trees;
    size_t searched_count; /* of the entries, for trees to give up */
    void *linked;          /* a tree of the files that have hard links, once it `has_searched` */
    bool has_searched;
    uint64_t turn;
    pid_t author;
    off_t records_len;
    uint64_t bytes;

    struct run_list older;
    size_t removed_count; /* of `older` */
    bool knows_older_bytes;
    uint64_t older_bytes;

    struct ticker pulse;
};

/* journal.c */
void record_add(struct buffer *records, const char *word, const char *text);
/* Stores all of them or none. */
int journal_append(struct journal *journal, const struct buffer *records) MUST_CHECK;

/* keep.c */
int compare_kept_inodes(const void *a, const void *b);
/* The entry that stands for this regular file's content, or NULL if the run has made it. */
struct kept_path *find_original(struct journal *journal, const struct file_state *file);

/* other_names.c. The absolute paths that `file` had in the workspace, or NULL if none can be
 * missing from the journal. The caller empties the list once it has noted them. */
struct strings *other_names_find(struct journal *journal, const struct file_state *file);
void other_names_free(struct journal *journal);

/* room.c. Counts `bytes`, removing older runs if need be; -EFBIG if that cannot be enough. */
int room_take(struct journal *journal, uint64_t bytes) MUST_CHECK;
void room_remove_surplus_runs(struct journal *journal);
/* Gives up the trees that can be rebuilt, `path`'s too. False if none was left. */
bool room_give_up_trees(struct journal *journal, const char *path);
bool room_is_given_up(struct journal *journal, const char *path);
