/* What a path means to the programs that the operator runs outside the box. A policy reads it as
 * `context.input.role`. No I/O. */
#pragma once

#include "lib/base/string_list.h"
#include "lib/wire/examiner.h"
#include "policy/arena.h"
#include "policy/map.h"

/* NULL for ROLE_NONE. */
const char *role_name(enum role role);

/* What a survey has found. Zeroed, it is empty. */
struct roles {
    struct arena arena;
    struct map places;
    struct strings git_directories;
    bool ignores_case; /* somewhere */
};
void roles_done(struct roles *roles);

/* Takes the findings of a survey. Returns false if they are malformed. */
bool roles_load(struct roles *roles, struct slice findings) MUST_CHECK;

enum git_directory {
    GIT_DIRECTORY_NONE,
    GIT_DIRECTORY_FOUND,
    GIT_DIRECTORY_NEW, /* the workload has made it in this run */
};
enum git_directory roles_git_directory(const struct roles *roles, const char *path);

/* ROLE_TOKEN or ROLE_NPMRC, if a link with a secret's name leads to or through `path`. */
enum role roles_linked(const struct roles *roles, const char *path);
void roles_note_linked(struct roles *roles, struct slice path, enum role role);

/* What a change would leave at a path. */
enum change {
    CHANGE_ANY,
    CHANGE_DIRECTORY, /* a new, empty one, or new times on one */
    CHANGE_LINK,      /* a symbolic link */
    CHANGE_MODE,
    CHANGE_REMOVAL,
    CHANGE_NEW_REPOSITORY, /* an empty .git, which is guarded from then on */
};

enum role roles_find(const struct roles *roles, const char *path, enum change change);
