#include "supervisor/operator/reload.h"

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/commands/command.h"
#include "supervisor/run/sources.h"
#include "supervisor/run/undecided.h"

enum {
    MOMENT_MS = 500, /* for a command that is about to end anyway */
    NAMED_COMMANDS_MAX = 10,
    NAMED_BYTES_MAX = 200,
    VIEW_LAGS = 1,
};

static int refuse_for_commands(const struct strings *commands, struct error *err)
{
    AUTO_BUFFER struct buffer list = buffer_with_limit(ERROR_TEXT_MAX / 2);
    for (size_t i = 0; i < commands->count && i < NAMED_COMMANDS_MAX; i++) {
        const char *text = commands->items[i];
        buffer_append_string(&list, "\n  ");
        text_append_escaped(&list, slice_of(text, strnlen(text, NAMED_BYTES_MAX)));
    }
    if (commands->count > NAMED_COMMANDS_MAX)
        buffer_printf(&list, "\n  and %zu more", commands->count - NAMED_COMMANDS_MAX);
    return error_set(err, -EBUSY,
                     "the new policy needs a new sandbox for commands, so these would have to "
                     "restart:%s\nTry again when they have ended, or give --restart to end them",
                     buffer_string(&list));
}

/* The sandbox is built for whichever policy is in force afterwards. */
static int change_with_sandbox(struct shell *shell, struct policy *policy, struct strings *notices,
                               struct error *err)
{
    shell_stop(shell);
    roster_dismiss(shell);
    int r = enforcer_replace_policy(shell->runtime->enforcer, policy, notices, err);
    shell_follow_policy(shell);
    return r;
}

/* A view that has been left behind once must not hold up every later permit. */
static bool can_keep_sandbox(struct shell *shell, const struct policy *policy, enum fit fit,
                             enum reload_manner manner)
{
    if (fit != FITS_BUT_FOR_VIEW)
        return fit != FITS_NOT;
    AUTO_POLICY struct policy *earlier = enforcer_retain_policy(shell->runtime->enforcer);
    return manner == RELOAD_AHEAD_OF_VIEW ||
           (manner == RELOAD_AFTER_A_MOMENT &&
            !assumptions_lack_more(shell->runtime, &shell->assumed, policy, earlier));
}

/* Returns VIEW_LAGS or 0 if the policy is in force. */
static int change(struct shell *shell, struct policy *policy, enum reload_manner manner,
                  struct strings *notices, struct error *err)
{
    struct enforcer *enforcer = shell->runtime->enforcer;
    int r = enforcer_check_policy(enforcer, policy, err);
    enum fit fit = assumptions_fit(shell->runtime, &shell->assumed, policy);
    if (r < 0 || fit == FITS_EXACTLY)
        return r < 0 ? r : enforcer_replace_policy(enforcer, policy, notices, err);

    AUTO_STRINGS struct strings running = { 0 };
    bool can_keep = can_keep_sandbox(shell, policy, fit, manner);
    bool waits = manner == RELOAD_AFTER_A_MOMENT || manner == RELOAD_ENDING_COMMANDS;
    roster_close(shell, !can_keep && waits ? MOMENT_MS : 0, &running);
    if (running.count > 0 && can_keep)
        r = enforcer_replace_policy(enforcer, policy, notices, err);
    else if (running.count > 0 && manner != RELOAD_ENDING_COMMANDS)
        r = refuse_for_commands(&running, err);
    else
        r = change_with_sandbox(shell, policy, notices, err);
    roster_open(shell);
    if (r == 0 && running.count > 0 && !can_keep)
        strings_add_owned(notices, string_format("%zu running command%s ended", running.count,
                                                 running.count == 1 ? " was" : "s were"));
    return r == 0 && running.count > 0 && can_keep && fit == FITS_BUT_FOR_VIEW ? VIEW_LAGS : r;
}

static int load_and_change(struct shell *shell, enum reload_manner manner, bool warns,
                           struct strings *notices, struct error *err)
{
    struct runtime *runtime = shell->runtime;
    AUTO(source_file_done) struct source_file file = { 0 };
    int r = config_read_policy(runtime->config, &file, err);
    if (r < 0)
        return r;
    /* Each sandbox was built to keep that one path out of reach. */
    if (!text_equal(file.path, runtime->config->policy.path))
        return error_set(err, -EPERM, "the policy file now leads to %s, which takes a new run",
                         file.path);

    AUTO_POLICY struct policy *policy = NULL;
    AUTO_STRINGS struct strings warnings = { 0 };
    r = sources_load_policy(runtime->config, buffer_slice(&file.text), &warnings, &policy, err);
    if (r == 0)
        r = change(shell, policy, manner, notices, err);
    if (r < 0)
        return r;
    undecided_add_warnings(policy, runtime->processes, &warnings);
    for (size_t i = 0; warns && i < warnings.count; i++)
        strings_add_owned(notices, string_format("warning: %s", warnings.items[i]));
    struct error failure;
    if (box_dir_store_policy(runtime->box_dir, buffer_slice(&file.text), &failure) < 0)
        strings_add_owned(notices, string_format("warning: %s", failure.text));
    return r;
}

int reload_policy(struct shell *shell, enum reload_manner manner, bool warns,
                  struct strings *notices, struct error *err)
{
    const struct runtime *runtime = shell->runtime;
    const char *path = runtime->config->policy.path;
    if (!path)
        return error_set(err, -ENOENT,
                         "this run started with no `policy` file, so it takes a new run");
    int r = load_and_change(shell, manner, warns, notices, err);
    if (r != -EBUSY)
        telemetry_record_control(runtime->telemetry, r < 0 ? "policy_refused" : "policy_installed",
                                 path_last_name(path), "reload", r < 0 ? err->text : NULL);
    if (r != VIEW_LAGS)
        return r;
    const char *lag =
        "commands can open the newly permitted files, but cannot list or search their "
        "directory until `box reload` finds none running, or is given --restart";
    strings_add(notices, lag);
    return manner == RELOAD_AHEAD_OF_VIEW ? error_set(err, -EINPROGRESS, "%s", lag) : 0;
}
