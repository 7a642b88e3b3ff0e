/* Finds what a regular file held before the run. */
#pragma once

#include "cli/changes/survey.h"

enum content_source {
    CONTENT_LOST = 0,
    CONTENT_COPIED,
    CONTENT_HELD,
    CONTENT_LIVE, /* the file itself, unchanged, at some path of the workspace */
};

/* The folder that has the entry's content as a file of this `kind`, or NULL. A later run keeps
 * what this one only moved. */
const struct content_folder *old_content_folder(const struct survey *survey,
                                                const struct past_path *entry, const char *kind);
enum content_source old_content_source(const struct survey *survey, const struct past_path *entry);
/* Opens it for reading. */
int old_content_open(const struct survey *survey, const struct past_path *entry) MUST_CHECK;
/* `fd` may be O_PATH. False if either cannot be read. */
bool old_content_equals(const struct survey *survey, const struct past_path *entry, int fd,
                        const struct file_state *state);
