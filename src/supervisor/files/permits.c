#include "supervisor/files/permits.h"

#include <errno.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/absence.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/shield.h"
#include "supervisor/files/workers.h"

struct permit {
    enum fs_operation kind;
    char *spelling;
    const char *role;
    bool was_waived; /* for the file that was there then */
    bool is_used;    /* by the call's latest attempt */
};

enum action action_of(enum fs_operation kind)
{
    static const enum action actions[] = {
        [FS_READ_CONTENT] = ACTION_FS_READ,     [FS_READ_METADATA] = ACTION_FS_READ,
        [FS_ENUMERATE] = ACTION_FS_READ,        [FS_READ_LINK] = ACTION_FS_READ,
        [FS_CHANGE_DIR] = ACTION_FS_READ,       [FS_EXEC] = ACTION_FS_READ,
        [FS_WRITE_CONTENT] = ACTION_FS_WRITE,   [FS_CREATE_DIR] = ACTION_FS_WRITE,
        [FS_SET_PERMISSIONS] = ACTION_FS_WRITE, [FS_SYMLINK] = ACTION_FS_WRITE,
        [FS_REMOVE_FILE] = ACTION_FS_DELETE,    [FS_REMOVE_DIR] = ACTION_FS_DELETE,
        [FS_RENAME] = ACTION_FS_MOVE,           [FS_OTHER] = ACTION_FS_OTHER,
    };
    return actions[kind];
}

static struct request request_for(enum fs_operation kind, const char *spelling, const char *role)
{
    return (struct request){ .action = action_of(kind),
                             .fs = { .path = spelling, .operation = kind, .role = role } };
}

/* Each attempt asks in the same order, so the search goes on from the last match. */
static bool reuse_permit(struct caller *caller, enum fs_operation kind, const char *spelling,
                         const char *role)
{
    for (size_t i = caller->next_permit; i < caller->earlier_permit_count; i++) {
        struct permit *permit = &caller->permits[i];
        if (permit->kind == kind && permit->role == role && !permit->was_waived &&
            text_equal(permit->spelling, spelling)) {
            permit->is_used = true;
            caller->next_permit = i + 1;
            return true;
        }
    }
    return false;
}

static enum answer ask_and_wait(struct caller *caller, const struct question *question,
                                struct buffer *denial, bool *ret_waited)
{
    struct enforcer *enforcer = caller->mediator->rules->enforcer;
    struct pending_decision *pending = NULL;
    enum answer answer = enforcer_ask(enforcer, question, denial, &pending);
    *ret_waited = pending != NULL;
    if (!pending)
        return answer;
    workers_wait_until_readable(caller, pending_decision_fd(pending));
    return enforcer_collect(enforcer, pending, question, denial);
}

/* A forbid may have come to apply while another question of this call was waiting. */
static enum answer review_reused(const struct caller *caller, const struct question *question,
                                 struct buffer *denial)
{
    bool stands =
        !caller->has_ever_waited || enforcer_review(caller->mediator->rules->enforcer, question,
                                                    REVIEW_OF_FORBIDS, denial) == VERDICT_PERMIT;
    return stands ? ANSWER_PERMIT : ANSWER_DENIAL;
}

enum verdict caller_decide(struct caller *caller, const struct question *question,
                           struct buffer *denial)
{
    bool waited;
    return ask_and_wait(caller, question, denial, &waited) == ANSWER_PERMIT ? VERDICT_PERMIT
                                                                            : VERDICT_DENY;
}

static void note_denial(const struct path_question *asked, enum answer answer, const char *text)
{
    const char *typed =
        asked->target && asked->target->typed[0] ? asked->target->typed : asked->path;
    AUTO_FREE char *reason =
        answer == ANSWER_REFUSAL ? string_format("%s: %s", typed, text) : string_copy(text);
    /* Every change to git's configuration has the same path, and each has its own reason. */
    const char *subject = asked->operation->shield->objection ? text : asked->path;
    denials_note_recorded(asked->operation->caller, subject, reason);
}

struct file_asker {
    struct asker asker;
    struct caller *caller;
    const char *path;
};

static void describe_caller(const struct asker *asker, struct asker_facts *ret)
{
    const struct file_asker *file = (const struct file_asker *)asker;
    AUTO_STRINGS struct strings words = { 0 };
    absence_read_arguments(file->caller, &words);
    *ret = (struct asker_facts){ .command = strings_join(&words, " "),
                                 .id = caller_process(file->caller),
                                 .is_probing = denials_is_probe(file->caller, file->path) };
}

int permits_ask(const struct path_question *asked)
{
    struct caller *caller = asked->operation->caller;
    const struct mediator *mediator = caller->mediator;
    AUTO_FREE char *spelling = path_abbreviate(asked->path, mediator->rules->operator_home);
    struct shield *shield = asked->operation->shield;
    const char *role = shield_ask(asked);
    struct request request = request_for(asked->kind, spelling, role);
    bool is_reused = !asked->refusal && reuse_permit(caller, asked->kind, spelling, role);
    if (!is_reused && !asked->refusal && asked->operation->is_forecast &&
        shield_foresees_success(shield, &request))
        return 0;

    struct file_asker asker = { { describe_caller }, caller, asked->path };
    struct question question = {
        .request = request,
        .details = { .traceparent = mediator->traceparent,
                     .read_count = &caller->mediator->read_count },
        .overturn = { .gate = asked->refusal ? "reach-floor" : NULL, .reason = asked->refusal },
        .overturn_is_for_now = asked->is_left_out,
        .asker = &asker.asker,
        .softening = &shield->softening,
        .permit_is_unrecorded = !asked->target,
    };
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    bool held_names = caller->holds_names, waited = false;
    enum answer answer = is_reused ? review_reused(caller, &question, &denial)
                                   : ask_and_wait(caller, &question, &denial, &waited);
    if (answer != ANSWER_PERMIT) {
        shield_note_denial(shield, &denial);
        note_denial(asked, answer, buffer_string(&denial));
        return -EACCES;
    }
    shield_note_permit(shield);
    if (is_reused)
        return 0;
    /* A directory that moves can imply millions, which are kept only where they must be. */
    if (asked->target || waited ||
        enforcer_observes_outcomes(mediator->rules->enforcer, question.request.action))
        *ARRAY_APPEND(caller->permits, caller->permit_count) =
            (struct permit){ asked->kind, take_ptr(&spelling), role, shield->softening.was_waived,
                             .is_used = true };
    caller->has_waited = waited && held_names;
    return caller->has_waited ? CHANGED_MEANWHILE : 0;
}

enum forbidding permits_foresee(const struct mediator_rules *rules, const char *path,
                                enum fs_operation kind)
{
    AUTO_FREE char *spelling = path_abbreviate(path, rules->operator_home);
    struct request request = request_for(kind, spelling, NULL);
    return enforcer_foresee(rules->enforcer, &request);
}

bool permits_are_observed(const struct caller *caller)
{
    for (size_t i = 0; i < caller->permit_count; i++)
        if (enforcer_observes_outcomes(caller->mediator->rules->enforcer,
                                       action_of(caller->permits[i].kind)))
            return true;
    return false;
}

void permits_rewind(struct caller *caller)
{
    for (size_t i = 0; i < caller->permit_count; i++)
        caller->permits[i].is_used = false;
    caller->earlier_permit_count = caller->permit_count;
    caller->next_permit = 0;
    caller->has_ever_waited |= caller->has_waited;
    caller->has_waited = false;
}

void permits_report(struct caller *caller, bool failed)
{
    for (size_t i = 0; i < caller->permit_count; i++) {
        struct permit *permit = &caller->permits[i];
        struct request request = request_for(permit->kind, permit->spelling, permit->role);
        enforcer_report(
            caller->mediator->rules->enforcer, &request,
            &(struct outcome){ .failed = failed || !permit->is_used, .result = FS_COMPLETED });
        free(permit->spelling);
    }
    free(take_ptr(&caller->permits));
    caller->permit_count = caller->earlier_permit_count = caller->next_permit = 0;
}
