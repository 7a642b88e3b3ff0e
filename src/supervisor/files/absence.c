#include "supervisor/files/absence.h"

#include <fnmatch.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/outlook.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/permits.h"
#include "supervisor/records/keys.h"
#include "supervisor/records/telemetry.h"

#define ARGUMENT_BYTES_MAX (64 * KIB) /* of a command line, in which to look for the path */

/* Nearly every program tries some of these as it starts, and does as well without. */
static bool is_routine(const char *path)
{
    static const char *const patterns[] = {
        "/dev/*",       "/sys/*",           "/run/*",          "/var/run*",     "/etc/ld.so.*",
        "/etc/local*",  "/etc/resolv.conf", "/etc/host*",      "/etc/gai.conf", "/etc/selinux*",
        "/etc/python*", "/etc/ssl*",        "/etc/pki*",       "/etc/profile*", "/etc/bash*",
        "/etc/inputrc", "/etc/terminfo*",   "/etc/magic*",     "/etc/perl*",    "/etc/machine-id",
        "/etc/gnutls*", "/etc/gss*",        "/etc/ldap*",      "/etc/mtab",     "/lib*",
        "/usr/lib*",    "/usr/share*",      "/usr/local/lib*",
    };
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    return false;
}

void absence_read_arguments(const struct caller *caller, struct strings *ret)
{
    AUTO_FREE char *path = string_format("/proc/%d/cmdline", caller_thread(caller));
    AUTO_FREE char *words = memory_zeroed(ARGUMENT_BYTES_MAX + 1, 1);
    int len = file_read_head(AT_FDCWD, path, words, ARGUMENT_BYTES_MAX + 1);
    for (int at = 0; at < len; at += (int)strlen(&words[at]) + 1)
        strings_add(ret, &words[at]);
}

/* Whether someone asked for this very path, as opposed to the program looking around. */
static bool is_an_argument(const struct caller *caller, const struct target *target)
{
    AUTO_STRINGS struct strings words = { 0 };
    absence_read_arguments(caller, &words);
    for (size_t i = 1; i < words.count; i++)
        if (text_equal(words.items[i], target->typed) || text_equal(words.items[i], target->path))
            return true;
    return false;
}

/* Programs open these in each folder above their own, and some give up at a refusal. */
static bool is_search_for_settings(const struct caller *caller, const struct target *target)
{
    static const char *const patterns[] = {
        ".*rc",           ".*rc.*",         ".*ignore",     ".*config",   "*config.*",
        ".*-version",     ".tool-versions", "package.json", "deno.json*", "*workspace.yaml",
        "pyproject.toml", "setup.cfg",      "tox.ini",      "pytest.ini", "Cargo.toml",
        "go.mod",         "go.work",        ".clang-*",
    };
    AUTO_FREE char *folder = path_parent(target->path);
    if (!path_is_beneath(caller->mediator->rules->workspace, folder))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (fnmatch(patterns[i], path_last_name(target->path), 0) == 0)
            return !is_an_argument(caller, target);
    return false;
}

/* A directory is never reached in this way: its descriptor would lead to the host's metadata. */
void absence_reach_file(const struct caller *caller, struct target *target, enum reaching why)
{
    if (target->fd != -ENOENT || !target_is_made_up(target) || target->is_dead_end ||
        !serves_environment(caller->mediator) || !target->region || !target->region->decided ||
        (why == REACHING_TO_LOOK && !is_an_argument(caller, target)) ||
        (why == REACHING_TO_OPEN && is_search_for_settings(caller, target)))
        return;
    AUTO_CLOSE int file = mounts_open_host(target->path);
    AUTO_FREE char *parent =
        file == -ENOENT && why == REACHING_TO_CREATE ? path_parent(target->path) : NULL;
    AUTO_CLOSE int directory = parent ? mounts_open_host(parent) : -1;
    struct stat status;
    if (fstat(parent ? directory : file, &status) < 0 ||
        (status.st_mode & S_IFMT) != (parent ? S_IFDIR : S_IFREG))
        return;
    target->region = &mounts_left_out;
    target->status = status;
    target->fd = parent ? -ENOENT : take_fd(&file);
}

static bool is_in_private_tree(const struct target *target)
{
    return target->region && region_is_private_tree(target->region);
}

static const char *explain(const struct mediator *mediator, const struct target *target)
{
    if (target->fd >= 0 && target_is_made_up(target))
        return "holds more on this machine than the sandbox sees";
    if (is_in_private_tree(target))
        return "exists outside the sandbox, which has its own temporary files; copy it into the "
               "workspace";
    if (judge_is_decided(mediator, target))
        return "exists, but is left out because the policy permits nothing there; add a permit";
    if (serves_environment(mediator))
        return "exists outside the sandbox; to let commands read it, add it to `toolchains` in "
               "`[shell]`";
    if (serves_commands(mediator))
        return "exists outside the sandbox; to let commands read it, set `programs = \"any\"` in "
               "`[shell]` and add it to `toolchains`";
    return "exists outside the sandbox; to let this process read it, add it to `filesystem.read` "
           "or `read_file` in its table";
}

static void leave_trace(const struct operation *operation, bool is_told)
{
    const struct mediator *mediator = operation->caller->mediator;
    const struct mediator_rules *rules = mediator->rules;
    const struct target *target = operation->target;
    if (!is_told && (is_routine(target->path) || !seen_paths_add(rules->absences, target->path)))
        return;
    AUTO_FREE char *spelling = path_abbreviate(target->path, rules->operator_home);
    struct request request = {
        .action = ACTION_FS_READ,
        .fs = { .path = spelling, .operation = operation->effects[0].kind },
    };
    const char *reason = explain(mediator, target);
    enforcer_record_refusal(rules->enforcer, &request,
                            &(struct record_details){ .traceparent = mediator->traceparent },
                            (struct refusal){ GATE_NOT_IN_VIEW, reason });
    AUTO_FREE char *text = string_format("%s %s", spelling, reason);
    if (is_told)
        denials_note_recorded(operation->caller, target->path, text);
    else
        telemetry_discount_denial(rules->enforcer->options.telemetry);
}

/* The FS_OPERATION_BITs of the operation, or 0 if it does more than read. */
static unsigned reads_of(const struct operation *operation)
{
    unsigned reads = 0;
    for (size_t i = 0; i < EFFECTS_MAX && operation->effects[i].target; i++) {
        if (action_of(operation->effects[i].kind) != ACTION_FS_READ)
            return 0;
        reads |= FS_OPERATION_BIT(operation->effects[i].kind);
    }
    return reads;
}

static bool is_observed(const struct mediator *mediator, unsigned reads, const char *path)
{
    AUTO_POLICY struct policy *policy = enforcer_retain_policy(mediator->rules->enforcer);
    return policy_observes_files(policy, reads, path, EXTENT_PATH);
}

static bool only_looks(const struct operation *operation, unsigned reads)
{
    return !(reads & ~(unsigned)FS_METADATA_OPERATIONS) ||
           is_search_for_settings(operation->caller, operation->target);
}

static bool view_settles(const struct operation *operation)
{
    const struct mediator *mediator = operation->caller->mediator;
    const struct target *target = operation->target;
    bool is_missing = target->fd == -ENOENT || target->fd == -ENOTDIR;
    bool is_made_up = target_is_made_up(target);
    if (!is_missing && !(is_made_up && serves_environment(mediator) && target_is(target, S_IFDIR)))
        return false;
    unsigned reads = reads_of(operation);
    bool is_decided = judge_is_decided(mediator, target);
    if (!reads || (is_decided &&
                   (!serves_environment(mediator) || is_observed(mediator, reads, target->path))))
        return false;

    if (!is_missing) {
        if ((reads & FS_OPERATION_BIT(FS_ENUMERATE)) && is_an_argument(operation->caller, target))
            leave_trace(operation, true);
        return true;
    }
    /* A mere look into /tmp is often a check that a name is free. */
    bool may_be_left_out =
        is_made_up || (is_in_private_tree(target) && (reads & FS_OPERATION_BIT(FS_READ_CONTENT)));
    struct stat status;
    if (!may_be_left_out ||
        fstatat(AT_FDCWD, target->path, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return is_decided;
    bool is_asked_for = is_an_argument(operation->caller, target);
    if (is_decided && (is_asked_for || !only_looks(operation, reads)))
        return false;
    leave_trace(operation, is_asked_for);
    return true;
}

static bool is_never_permitted(const struct mediator *mediator, const char *path,
                               enum extent extent)
{
    AUTO_POLICY struct policy *policy = enforcer_retain_policy(mediator->rules->enforcer);
    return policy_outlook(policy, FS_EVERY_OPERATION, path, extent) == OUTLOOK_NEVER_PERMITTED &&
           !mediator->rules->enforcer->options.only_logs;
}

/* A permit for one file brings its whole folder into the view. The rest of that folder must look
 * as it would without the permit. */
static int answer_beside_permit(const struct operation *operation)
{
    const struct mediator *mediator = operation->caller->mediator;
    const struct target *target = operation->target;
    if (!serves_environment(mediator) || target->fd < 0 || !target_is_in(target, REGION_HOST) ||
        !target->region->decided || path_is_within(target->path, mediator->rules->workspace))
        return ABSENCE_UNSETTLED;
    unsigned reads = reads_of(operation);
    bool enters = reads == FS_OPERATION_BIT(FS_CHANGE_DIR);
    if (!reads || !(enters || only_looks(operation, reads)) ||
        !is_never_permitted(mediator, target->path, EXTENT_PATH) ||
        is_observed(mediator, reads, target->path))
        return ABSENCE_UNSETTLED;
    if (target_is(target, S_IFDIR) && !is_never_permitted(mediator, target->path, EXTENT_BENEATH))
        return reads & FS_OPERATION_BIT(FS_ENUMERATE) ? ABSENCE_UNSETTLED : 0;
    if (enters || is_an_argument(operation->caller, target))
        return ABSENCE_UNSETTLED;
    leave_trace(operation, false);
    return -ENOENT;
}

int absence_answer(const struct operation *operation)
{
    if (view_settles(operation))
        return operation->target->fd < 0 ? operation->target->fd : 0;
    return answer_beside_permit(operation);
}
