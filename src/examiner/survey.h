/* Looks through a project for its repositories, and for the files that git, its hooks and other
 * tools are told to run. It runs no program, and what it reads can only close more. */
#pragma once

#include "lib/base/buffer.h"

struct survey_scope {
    const char *root;  /* the project */
    const char *outer; /* the git directory of `root` if that lies elsewhere, or NULL */
    const char *home;  /* the operator's */
};

/* Appends findings, as lib/wire/examiner.h describes them. Returns false past its limits, when they
 * may lack something. */
bool survey_project(const struct survey_scope *scope, struct buffer *findings) MUST_CHECK;
/* The same for a repository that is to be made at `top`, and has no settings of its own. */
bool survey_new_repository(const struct survey_scope *scope, const char *top,
                           struct buffer *findings) MUST_CHECK;
