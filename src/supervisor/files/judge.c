#include "supervisor/files/judge.h"

#include <errno.h>
#include <fnmatch.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/proc.h"
#include "supervisor/files/reach.h"
#include "supervisor/files/spelling.h"

static const struct {
    enum action action;
    unsigned access;
} operations[] = {
    [FS_READ_CONTENT] = { ACTION_FS_READ, ACCESS_READ },
    [FS_READ_METADATA] = { ACTION_FS_READ, ACCESS_STAT },
    [FS_ENUMERATE] = { ACTION_FS_READ, ACCESS_LIST },
    [FS_READ_LINK] = { ACTION_FS_READ, ACCESS_STAT },
    [FS_CHANGE_DIR] = { ACTION_FS_READ, ACCESS_STAT },
    [FS_EXEC] = { ACTION_FS_READ, ACCESS_EXEC },
    [FS_WRITE_CONTENT] = { ACTION_FS_WRITE, ACCESS_WRITE },
    [FS_CREATE_DIR] = { ACTION_FS_WRITE, ACCESS_WRITE },
    [FS_SET_PERMISSIONS] = { ACTION_FS_WRITE, ACCESS_WRITE },
    [FS_SYMLINK] = { ACTION_FS_WRITE, ACCESS_WRITE },
    [FS_REMOVE_FILE] = { ACTION_FS_DELETE, ACCESS_WRITE },
    [FS_REMOVE_DIR] = { ACTION_FS_DELETE, ACCESS_WRITE },
    [FS_RENAME] = { ACTION_FS_MOVE, ACCESS_WRITE },
    [FS_OTHER] = { ACTION_FS_OTHER, ACCESS_WRITE },
};

static struct request request_for(enum fs_operation operation, const char *spelling)
{
    return (struct request){ .action = operations[operation].action,
                             .fs = { .path = spelling, .operation = operation } };
}

/* `typed` is NULL for a path that the call only implies. */
static int ask_policy(struct caller *caller, const char *path, const char *typed,
                      enum fs_operation operation, const char *refusal)
{
    const struct mediator *mediator = caller->mediator;
    struct enforcer *enforcer = mediator->rules->enforcer;
    AUTO_FREE char *spelling = path_abbreviate(path, mediator->rules->operator_home);
    struct question question = {
        .request = request_for(operation, spelling),
        .details.traceparent = mediator->traceparent,
        .overturn = { .gate = refusal ? "reach-floor" : NULL, .reason = refusal },
        .permit_is_unrecorded = !typed,
    };
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    if (enforcer_decide(enforcer, &question, &denial) != VERDICT_PERMIT) {
        bool is_overturned = refusal && text_equal(buffer_string(&denial), refusal);
        AUTO_FREE char *reason =
            is_overturned ? string_format("%s: %s", typed && typed[0] ? typed : path, refusal)
                          : buffer_take_string(&denial);
        denials_note(caller, path, reason);
        return -EACCES;
    }
    if (enforcer_observes_outcomes(enforcer, question.request.action))
        *ARRAY_APPEND(caller->permits, caller->permit_count) =
            (struct permit){ operation, take_ptr(&spelling) };
    return 0;
}

void judge_report(struct caller *caller, bool failed)
{
    for (size_t i = 0; i < caller->permit_count; i++) {
        struct permit *permit = &caller->permits[i];
        struct request request = request_for(permit->operation, permit->path);
        enforcer_report(caller->mediator->rules->enforcer, &request,
                        &(struct outcome){ .failed = failed, .result = FS_COMPLETED });
        free(permit->path);
    }
    free(take_ptr(&caller->permits));
    caller->permit_count = 0;
}

/* The view hides Box's state from the shell, which must still learn why, and leave a trace. */
static bool is_hidden_state(const struct mediator *mediator, const struct target *target)
{
    return serves_commands(mediator) && (!target->region || target->region->kind == REGION_EMPTY) &&
           path_is_within(target->path, mediator->rules->box_dir);
}

bool judge_is_decided(const struct mediator *mediator, const struct target *target)
{
    return (target->region && target->region->decided) || is_hidden_state(mediator, target);
}

static bool leads_to_workspace(const struct mediator *mediator, const struct target *target)
{
    return target_has_name(target) && path_is_within(mediator->rules->workspace, target->path);
}

static bool is_program_lookup(const struct mediator *mediator, const struct target *target)
{
    bool is_program = target_is(target, S_IFREG) && (target->status.st_mode & 0111);
    if (target->typed[0] != '/' || (target->fd >= 0 && !is_program))
        return false;
    size_t directory_len = strlen(target->typed) - strlen(path_last_name(target->typed)) - 1;
    for (size_t i = 0; i < mediator->search_path.count; i++) {
        const char *entry = mediator->search_path.items[i];
        if (strncmp(entry, target->typed, directory_len) == 0 &&
            entry[directory_len + strspn(&entry[directory_len], "/")] == '\0')
            return true;
    }
    return false;
}

/* CPython looks for these beside the path that started it, which for an alias is made up. */
static bool is_python_probe(const struct mediator *mediator, const struct target *target)
{
    const char *name = path_last_name(target->path);
    return is_hidden_state(mediator, target) &&
           (text_equal(name, "pyvenv.cfg") || fnmatch("python*._pth", name, 0) == 0);
}

static bool needs_no_permit(const struct mediator *mediator, const struct target *target,
                            enum fs_operation operation)
{
    if (operations[operation].action == ACTION_FS_READ && is_python_probe(mediator, target))
        return true;
    if (operations[operation].access != ACCESS_STAT)
        return false;
    return leads_to_workspace(mediator, target) ||
           (target->fd >= 0 && is_hidden_state(mediator, target)) ||
           (operation == FS_READ_METADATA && is_program_lookup(mediator, target));
}

/* An open file with no path cannot be judged, so it allows what its descriptor does. Its mode and
 * times may change if no name anywhere leads to it. */
static int check_nameless(const struct target *target, unsigned needed)
{
    if (needed == ACCESS_STAT)
        return 0;
    char text[PATH_MAX];
    bool is_private =
        target->status.st_nlink == 0 || (own_fd_describe(target->fd, text) > 0 && text[0] != '/');
    return needed == ACCESS_WRITE && is_private && target->held ? 0 : -EACCES;
}

static int check_lists(const struct mediator *mediator, const struct target *target,
                       unsigned needed)
{
    if (!target_has_name(target))
        return check_nameless(target, needed);
    enum proc_entry entry = proc_classify(target->region, target->path);
    bool leads_to_region = needed == ACCESS_STAT && target_is(target, S_IFDIR) &&
                           view_has_region_beneath(mediator->view, target->path);
    if ((target_is_in(target, REGION_DENIED) && !leads_to_region) || entry == PROC_OF_INIT)
        return -EACCES;
    if (needed == ACCESS_WRITE && target_is_in(target, REGION_PROC) && entry != PROC_OF_PROCESS)
        return -EACCES;
    if (needed == ACCESS_STAT || (target->region && (target->region->access & needed)))
        return 0;
    return target->fd < 0 && needed != ACCESS_WRITE ? target->fd : -EACCES;
}

/* To read what is missing gives nothing, however it is spelled. */
static bool is_misspelled(const struct mediator *mediator, const struct target *target,
                          enum fs_operation operation)
{
    return (target->fd >= 0 || operations[operation].action != ACTION_FS_READ) &&
           spelling_is_alias(mediator, target);
}

int judge(struct caller *caller, const struct target *target, enum fs_operation operation)
{
    const struct mediator *mediator = caller->mediator;
    unsigned needed = operations[operation].access;
    bool is_decided = judge_is_decided(mediator, target);

    /* The shell has no lists to speak of, so what stops it must be a decision. */
    if (!is_hidden_state(mediator, target)) {
        int r = check_lists(mediator, target, needed);
        if (r < 0)
            return is_decided ? -EACCES : r;
    }
    if (!is_decided)
        return reach_forbids_change(mediator->rules, target, operation) ||
                       is_misspelled(mediator, target, operation)
                   ? -EACCES
                   : 0;
    if (needs_no_permit(mediator, target, operation))
        return 0;
    return judge_policy_only(caller, target, operation);
}

int judge_policy_only(struct caller *caller, const struct target *target,
                      enum fs_operation operation)
{
    const char *refusal = reach_refusal(caller->mediator->rules, target, operation);
    if (!refusal && is_misspelled(caller->mediator, target, operation))
        refusal = "resolves to a different path, so it is not the identity policy judged";
    return ask_policy(caller, target->path, target->typed, operation, refusal);
}

int judge_existing(struct caller *caller, const struct target *target, enum fs_operation operation)
{
    int r = judge(caller, target, operation);
    return r == 0 && target->fd < 0 ? target->fd : r;
}

int judge_implied(struct caller *caller, const char *path, enum fs_operation operation)
{
    return ask_policy(caller, path, NULL, operation,
                      reach_refusal_of_path(caller->mediator->rules, path));
}
