#include "supervisor/files/operation.h"

#include <assert.h>

#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/changes.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/names.h"
#include "supervisor/files/permits.h"
#include "supervisor/files/shield.h"

void operation_add(struct operation *operation, const struct target *target, enum fs_operation kind,
                   enum effect_check check)
{
    size_t count = 0;
    while (count < EFFECTS_MAX && operation->effects[count].target)
        count++;
    assert(count < EFFECTS_MAX);
    operation->effects[count] = (struct effect){ target, kind, check };
}

static int prepare(struct operation *operation)
{
    if (operation->prepare)
        return operation->prepare(operation);
    return operation->target->fd < 0 ? operation->target->fd : 0;
}

/* This thread also makes Box's own files, so it has the caller's umask for the act alone. */
static int act(struct operation *operation)
{
    if (!operation->takes_umask || operation->caller->mediator->backend.apply_umask)
        return operation->act ? operation->act(operation) : 0;
    int own_umask = caller_lend_umask(operation->caller);
    if (own_umask < 0)
        return own_umask;
    int r = operation->act(operation);
    umask((mode_t)own_umask);
    return r;
}

int operation_run(struct operation *operation)
{
    AUTO(shield_done) struct shield shield;
    shield_init(&shield, operation);
    int r = judge_effects(operation);
    if (r == 0)
        r = prepare(operation);
    if (r == 0 && operation->target->is_moving)
        r = judge_moved_tree(operation);
    struct journal_change change = { 0 };
    if (r == 0)
        r = changes_announce(operation, &change);
    if (r == 0)
        r = act(operation);
    journal_after(operation->caller->mediator->rules->journal, &change);
    names_release(operation->caller);
    /* Before the answer, so that whatever the caller does next finds this in the history. */
    if (r != CHANGED_MEANWHILE)
        permits_report(operation->caller, r < 0);
    return shield.mask < 0 ? r
                           : open_give(operation->caller, shield.mask, operation->open_call->flags);
}

int operation_check(struct caller *caller, struct target *target, enum fs_operation kind)
{
    return operation_run(&(struct operation){
        .caller = caller, .target = target, .effects = { { .target = target, .kind = kind } } });
}

int operation_note_made(const struct operation *operation, int parent, int made, mode_t mode)
{
    const struct mediator_backend *backend = &operation->caller->mediator->backend;
    return made < 0 || !backend->apply_umask ? made
                                             : backend->apply_umask(operation, parent, made, mode);
}

int operation_note_entry(const struct operation *operation, int result, mode_t mode)
{
    const struct mediator_backend *backend = &operation->caller->mediator->backend;
    return result < 0 || !backend->apply_umask
               ? result
               : backend->apply_umask(operation, operation->target->parent, -1, mode);
}

int operation_continue(struct operation *operation)
{
    return caller_continue(operation->caller);
}
