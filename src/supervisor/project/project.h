/* What the supervisor knows of the project that a box works in: which of its files programs outside
 * the box act on, which hold a token, and which git tracks. It parses none of them, and asks
 * box-examiner instead. Every function may be called from any thread. Paths are canonical, and a
 * `file` is an O_PATH descriptor of what is there, or negative. */
#pragma once

#include <sys/stat.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "supervisor/project/roles.h"

struct project_watch;

/* The project is the repository that `workspace` is in, or else `workspace`. `box_home` is NULL if
 * no agent is to run. */
int project_watch_new(const char *workspace, const char *home, const char *box_home,
                      struct project_watch **ret, struct error *err) MUST_CHECK;
/* First saves the drafts, and warns of what the run has left that git would act on outside. Accepts
 * NULL. */
void project_watch_free(struct project_watch *project);

bool project_contains(const struct project_watch *project, const char *path);
/* The project is surveyed once, before the first read or change is judged. */
enum role project_role(struct project_watch *project, const char *path, enum change change);
/* Whether `path` is in the project, and some directory there does. */
bool project_ignores_case(struct project_watch *project, const char *path);
/* The role that the link at `path` gives to what it leads to. */
enum role project_role_of_link(const struct project_watch *project, const char *path);
/* As roles_linked(), and ROLE_TOKEN if that cannot be told. `followed` is the role of a link that
 * has just led to `path`. It may be newer than the survey, and counts for the rest of the run. */
enum role project_linked_role(struct project_watch *project, const char *path, enum role followed);
/* Of a link with this text at `path`. Nothing is guarded in the box's home. */
bool project_link_may_reach_box_home(const struct project_watch *project, const char *path,
                                     const char *text);

/* ---- new_repository.c */

/* For a `.git` that is to be made at `path`. Gives what is to be guarded from then on, or fails
 * with the reason. Nothing may change in the project until that has been noted. */
int project_plan_repository(struct project_watch *project, const char *path,
                            struct buffer *findings, struct error *err) MUST_CHECK;
void project_note_repository(struct project_watch *project, struct slice findings);

/* ---- masks.c */

/* These two are true also if that cannot be told. */
bool project_npmrc_holds_token(struct project_watch *project, int file);
bool project_config_holds_token(struct project_watch *project, const char *path, int file);
bool project_is_git_config(struct project_watch *project, const char *path);
/* Opens a copy of `file` without its secrets. Gives a negative errno if there can be none. */
int project_mask(struct project_watch *project, const char *path, bool is_npmrc, int file)
    MUST_CHECK;
/* Opens a copy of what the regular `file` holds now. */
int project_copy(int file) MUST_CHECK;

/* ---- tracked.c */

/* Whether the workload could have the content of this regular file anyway: git tracks the same, or
 * the workload wrote it. `content` is `file`, or a copy that was made before this call. */
bool project_is_known(struct project_watch *project, const char *path, int file, int content);
/* Whether anyone has the regular `file` open. It may take a tenth of a second to say yes. */
bool project_is_held(int file);
/* The workload is about to get `file` to write, or to put it in place. It is then known until
 * someone opens it anew and changes it, unless someone has it open now or has changed it since it
 * was `judged`. */
void project_note_written(struct project_watch *project, int file, const struct stat *judged);

/* ---- drafts.c */

/* What the workload gets in place of the open `file`: its draft, or a copy of `file` if it has none
 * and `flags` only write. A new draft starts with `content`, or empty if that is negative. */
int project_open_draft(struct project_watch *project, const char *path, int file, int content,
                       int flags) MUST_CHECK;
/* If `file` holds only what its draft has put there, gives a descriptor that keeps the draft going,
 * and a project_copy() unless `ret_copy` is NULL. */
int project_hold_draft(struct project_watch *project, const struct stat *file, int *ret_copy)
    MUST_CHECK;
/* These accept a NULL `project`. The first brings the file up to date, and says if it had a draft.
 */
bool project_settle_draft(struct project_watch *project, const struct stat *file);
/* Gives an O_PATH of the file whose draft `fd` is, or a negative errno. */
int project_find_original(struct project_watch *project, int fd) MUST_CHECK;

/* ---- config_lock.c */

/* Git changes its configuration by writing config.lock and renaming that. The workload may make the
 * lock, and may touch only one that it made: git outside would put any other in force unread. */
bool project_is_config_lock(struct project_watch *project, const char *path);
/* Whether it is the configuration of a repository that the workload has made. */
bool project_is_new_config(struct project_watch *project, const char *path);
void project_note_lock(struct project_watch *project, int file);
/* Whether it is a lock on git's configuration that the workload has made. */
bool project_owns_lock(struct project_watch *project, int file);
/* The same, but only the first to ask gets true. */
bool project_release_lock(struct project_watch *project, int file);

/* Reads `lock` once, and gives what may replace `config`, which is at `path`. Fails, with the
 * reason, if git could then run or read anything new. */
int project_review_config(struct project_watch *project, const char *path, int config, int lock,
                          struct buffer *ret, struct error *err) MUST_CHECK;
