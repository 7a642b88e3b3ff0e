/* What the files of this folder share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "lib/base/file.h"
#include "lib/sys/thread.h"
#include "supervisor/project/project.h"

enum {
    MASKS_KEPT_MAX = 64,
    DRAFTS_MAX = 256,
    CONFIG_LOCKS_MAX = 32,
    WRITTEN_FILES_MAX = 4096,
    NEW_REPOSITORIES_MAX = 10000,
    FOLLOWED_LINKS_MAX = 10000,
    /* Each id that the workload puts in git's index is a guess at a file's whole content. */
    WRONG_IDS_MAX = 256,
};

/* An answer of the examiner, kept because git reads its configuration many times. */
struct kept_mask {
    const char *format;
    struct buffer content, copy;
    int status;
};

struct written_file {
    int watch;
    struct file_identity identity;
    bool was_opened;
};

struct draft {
    char *path;
    int original, copy;
    struct stat of_original, of_copy; /* only to tell which files they are */
    uint64_t hash;                    /* of what both held at the last write-back, */
    struct timespec written;          /* which began then, */
    size_t ticks;                     /* so many periods ago */
};

struct project_watch {
    char *examiner, *root, *home;
    char *outer;         /* the git directory of `root`, or an empty string */
    char *box_home_name; /* the last name of the agent's home, or NULL if no link needs it */
    atomic_bool has_new_address;
    atomic_uint new_repository_count;

    pthread_mutex_t survey_lock; /* guards these four */
    bool is_surveyed, is_whole;
    struct roles roles;
    size_t followed_link_count;

    pthread_mutex_t drafts_lock; /* guards these three, and is taken before the next */
    struct draft drafts[DRAFTS_MAX];
    atomic_size_t draft_count;
    struct ticker drafts_ticker;

    pthread_mutex_t lock; /* guards the rest, and is never held across a wait or another lock */
    struct kept_mask masks[MASKS_KEPT_MAX];
    size_t next_mask;
    int config_locks[CONFIG_LOCKS_MAX]; /* held open, so that no other file gets one's number */
    int events;                         /* inotify, or -1 */
    struct written_file written[WRITTEN_FILES_MAX];
    size_t written_count;
    uint64_t wrong_ids[WRONG_IDS_MAX]; /* hashes */
    size_t wrong_id_count;
};

/* False if the survey could not be finished. */
bool project_survey(struct project_watch *project);
/* Of the directory that holds `path`. */
enum git_directory project_git_directory_of(struct project_watch *project, const char *path);

/* Puts a question of lib/wire/examiner.h. `words` ends in NULL, and `fds` in -1 unless it is NULL.
 * Returns an examiner_status, or a negative errno. */
int project_ask(const struct project_watch *project, const char *const *words, const int *fds,
                struct buffer *output) MUST_CHECK;

void project_end_drafts(struct project_watch *project);

/* An empty file in memory that passes for `file`. */
int project_make_copy(int file, bool is_to_seal) MUST_CHECK;
