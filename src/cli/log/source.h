/* Which file holds a box's decisions. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"
#include "supervisor/records/keys.h"

struct config;

struct record_source {
    char *path;
    const char *box_name; /* NULL where no other box can have written */
    bool has_denials, has_permits;
    /* Set where a run can end without having written to the file; otherwise "". */
    char latest_run_id[RUN_ID_DIGITS + 1];
};

/* Chooses the default target, or the first file target of those that keep the most: denials count
 * for more than permits. `config` must outlive the result, whose `path` the caller frees. */
int record_source_choose(const struct config *config, struct record_source *ret, struct error *err)
    MUST_CHECK;
