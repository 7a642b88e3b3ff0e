/* What in a project must stay closed or read-only, and what git needs in order to work there. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/string_list.h"

struct protection {
    /* Set by the caller, and canonical. */
    const char *project, *home;

    /* For the caller to use. */
    bool has_repository;   /* at the project's top, or beneath it */
    char *outer_directory; /* the repository of a linked worktree or submodule, or NULL */
    struct strings env;    /* NAME=value */
    struct strings files;  /* name=content, relative to the HOME of the box's commands */
    struct strings warnings;

    struct strings secret_files; /* where links with a secret's name lead */
};

int protection_survey(struct protection *protection, struct error *err) MUST_CHECK;
void protection_done(struct protection *protection);
