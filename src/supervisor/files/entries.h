/* A name in a directory, which a call is about to make, remove or move. */
#pragma once

#include "supervisor/files/target.h"

struct entry {
    int parent;
    char name[NAME_MAX + sizeof("/")]; /* with the slash that was typed, which the kernel checks */
};

#define ENTRY_INIT   \
    {                \
        .parent = -1 \
    }
void entry_done(struct entry *entry);
#define AUTO_ENTRY AUTO(entry_done)

/* Gives -EBUSY for a name that the view is built on. */
int entry_open(const struct mediator *mediator, const struct target *target, struct entry *entry)
    MUST_CHECK;

/* Judges making `target`, which must not exist, and opens its entry. */
int entry_prepare_new(struct caller *caller, const struct target *target,
                      enum fs_operation operation, struct entry *entry) MUST_CHECK;
