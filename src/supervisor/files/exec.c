/* exec cannot be performed for the caller. Whatever a race runs instead stays in this sandbox, and
 * must be something that the floor lets it run. */
#include "lib/base/file.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/names.h"

static int exec_in_shell(struct caller *caller, const struct target *target, uint64_t argv)
{
    /* Why a file cannot run is something to know about it. */
    if (!target_is(target, S_IFREG) || !(target->status.st_mode & 0111)) {
        int r = judge_existing(caller, target, FS_READ_METADATA);
        return r < 0 ? r : -EACCES;
    }
    if (!target_has_name(target))
        return -EACCES;

    names_release(caller);
    AUTO_STRINGS struct strings words = { 0 };
    int r = caller_read_strings(caller, argv, &words);
    if (r < 0)
        return r;
    const struct mediator_hooks *hooks = &caller->mediator->hooks;
    struct exec_call call = {
        .typed_path = target->typed[0] ? target->typed : target->path,
        .path = target->path,
        .region = target->region,
        .file = target->fd,
        .is_covered_by_stand_in = target->is_covered,
        .argv = &words,
    };
    return hooks->exec(hooks->context, caller, &call);
}

static int exec_elsewhere(struct caller *caller, const struct target *target)
{
    /* A file in memory, which the caller has filled itself. */
    if (!target_has_name(target))
        return 0;
    return judge_existing(caller, target, target->fd < 0 ? FS_READ_METADATA : FS_EXEC);
}

int call_exec(struct caller *caller, struct path_argument path, uint64_t argv)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r == 0)
        r = caller->mediator->is_shell ? exec_in_shell(caller, &target, argv)
                                       : exec_elsewhere(caller, &target);
    return r < 0 ? r : caller_continue(caller);
}
