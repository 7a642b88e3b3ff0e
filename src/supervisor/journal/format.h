/* How a journal lies on disk. Each run has a numbered folder in <box_dir>/private/journal:
 *
 *   entries     records that each end in a NUL, only ever appended
 *   end         written last, and missing if the run was killed
 *   ID.held     a file that lost its name, kept by a hard link
 *   ID.copy     the content of one that was about to be written to, or that could not be linked
 *
 * ID says which file, with which content. A file that was only moved has neither: it is still in
 * the workspace, under the path of another entry.
 *
 * An entry's path is relative to the workspace, or absolute if it lies in the repository. */
#pragma once

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/buffer.h"

#define JOURNAL_FOLDER "private/journal"
#define JOURNAL_LOCK "lock" /* beside the runs; whoever writes one has it locked */
#define JOURNAL_ENTRIES "entries"
#define JOURNAL_END "end"

/* The first word of a record. Numbers follow, and then text up to the NUL. */
#define RECORD_FORMAT                                                          \
    "box-journal" /* version, start in ns, the run that it undoes or 0; run id \
                   */
#define RECORD_WORKSPACE "workspace"
#define RECORD_REPOSITORY "repository" /* the git directory, if it is outside the workspace */
#define RECORD_TITLE "title"
#define RECORD_PARTIAL "partial"   /* who can write unseen */
#define RECORD_COMMAND "command"   /* of the entries that follow */
#define RECORD_LINK "link"         /* the text of the next entry, a symbolic link */
#define RECORD_OWNER "owner"       /* of the next entry, if that is another user */
#define RECORD_EXTENDED "extended" /* the attributes of the next entry; see extended.h */
#define RECORD_BEFORE "before"     /* an entry: a file_state and a path */
#define RECORD_GIVEN_UP "given-up"
#define RECORD_MOVED \
    "moved" /* the indexes of a file's new entry, and of the one that it had first */
/* An entry's index, whether it was changed from outside, its mode, size and mtime; and optionally
 * its inode, and whether its attributes were changed. */
#define RECORD_AFTER "after"

enum {
    JOURNAL_VERSION = 1,
    /* A run that has changed something touches `entries` this often, which dates a kill. */
    JOURNAL_PULSE_MS = 500,
};

/* A mode of 0 means that nothing is there. */
struct file_state {
    mode_t mode;
    uint32_t links;
    uid_t owner;
    gid_t group;
    uint64_t inode, size;
    int64_t born_ns; /* tells a file from an earlier one with its inode number; 0 if unknown */
    struct timespec accessed, modified;
    int64_t changed_ns; /* not stored */
};

/* `fd` may be O_PATH. */
int file_state_of(int fd, struct file_state *ret) MUST_CHECK;
/* An O_PATH of what is at an entry's path, through no link. If nothing is, that gives -ENOENT and a
 * zeroed state. */
int file_state_find(int workspace, const char *path, struct file_state *ret) MUST_CHECK;
char *entry_path_absolute(const char *workspace, const char *path) MUST_CHECK;
void file_state_write(struct buffer *out, const struct file_state *state);

/* Orders files by inode. */
int file_state_compare(const struct file_state *a, const struct file_state *b);

static inline bool is_same_object(const struct file_state *a, const struct file_state *b)
{
    return a->mode && (a->mode & S_IFMT) == (b->mode & S_IFMT) && a->inode == b->inode &&
           a->born_ns == b->born_ns;
}

/* Whether its size and time tell its content. Those of a directory or a FIFO move with its use. */
static inline bool has_stamp(const struct file_state *state)
{
    return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

static inline bool has_same_stamp(const struct file_state *a, const struct file_state *b)
{
    return a->size == b->size && a->modified.tv_sec == b->modified.tv_sec &&
           a->modified.tv_nsec == b->modified.tv_nsec;
}

struct content_name {
    char text[128];
};
/* `kind` is "held", "copy" or, while that is being made, "part". */
struct content_name content_name(const struct file_state *file, const char *kind);

/* Takes a decimal number and the space after it. */
bool record_take_number(struct slice *in, int64_t *ret);

struct run_end {
    int64_t time_ns, changed_count, bytes;
};
int run_end_write(int run_folder, const struct run_end *end) MUST_CHECK;
int run_end_read(int run_folder, struct run_end *ret) MUST_CHECK;

/* Oldest first. The caller frees `numbers`. */
struct run_list {
    int64_t *numbers;
    size_t count;
};
int run_list_read(int journal_folder, struct run_list *ret) MUST_CHECK;
int run_folder_open(int journal_folder, int64_t number) MUST_CHECK;

/* Whether the first `len` bytes of `path` name a tree of packages, build products or caches. */
bool is_rebuildable_tree(int workspace, const char *path, size_t len);
