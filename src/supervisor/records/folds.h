/* Gathers permitted reads into records that list their paths. Reads share a record if nothing but
 * the path tells them apart. The caller provides the locking. */
#pragma once

#include "supervisor/records/decision.h"
#include "supervisor/records/record.h"

enum {
    FOLDS_MAX = 16,
    FOLD_BYTES = 64 * KIB, /* a record is finished once it is this long */
};

struct fold {
    struct buffer key;
    struct record record; /* that of its first read, with the list of paths still open */
};

struct folds {
    void (*finish)(void *context, const struct record *record);
    void *context;
    struct fold open[FOLDS_MAX];
    size_t count;
};

void folds_add(struct folds *folds, const struct decision_record *read, struct trace_ids *ids);
/* Leaves nothing to free. */
void folds_finish(struct folds *folds);
