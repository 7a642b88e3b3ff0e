/* The part of a survey that follows what one file says of others. */
#pragma once

#include "examiner/survey.h"
#include "lib/base/string_set.h"
#include "lib/wire/examiner.h"

struct surveyor {
    const struct survey_scope *scope;
    struct buffer *findings;
    struct string_set found;   /* the same, so that none is given twice */
    struct string_set scanned; /* each script is read once for a work tree */
    const char *top;           /* where the commands in hand would run */
    long steps_left;
};

void named_add(struct surveyor *surveyor, enum finding finding, enum role role, const char *path);

/* Resolves `path` from `base` as the kernel would, and gives `role` to each name on the way: to
 * replace any of them would make the path lead elsewhere. Returns the heap path that it comes to.
 */
char *named_add_route(struct surveyor *surveyor, const char *base, const char *path,
                      enum role role);
/* The same, and all that lies beneath the end gets the role too. */
char *named_add_tree(struct surveyor *surveyor, const char *base, const char *path, enum role role);

/* Each of these adds what the file or directory at `path` names. */
void named_by_git_config(struct surveyor *surveyor, const char *base, const char *path);
void named_by_hooks(struct surveyor *surveyor, const char *base, const char *path);
void named_by_settings(struct surveyor *surveyor, const char *base, const char *path);
