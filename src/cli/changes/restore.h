/* Puts a run's chosen paths back as they were. Each step is itself journalled, and each reaches its
 * path from the workspace through no link, so that no entry can lead outside. */
#pragma once

#include "cli/changes/survey.h"

struct restore_result {
    int64_t undo_number;
    size_t restored_count; /* of files */
    size_t left_count;     /* of paths that it named and left alone */
};

/* Why the entry will be left alone, or NULL. */
const char *restore_objection(const struct past_path *entry, bool is_forced);

int restore_run(struct survey *survey, bool is_forced, struct restore_result *result,
                struct error *err) MUST_CHECK;
