#include "supervisor/files/judge.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"
#include "supervisor/files/absence.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/permits.h"
#include "supervisor/files/proc.h"
#include "supervisor/files/reach.h"
#include "supervisor/files/spelling.h"

/* A larger tree gives EXDEV, on which `mv` copies it file by file. */
enum {
    MOVED_ENTRIES_MAX = 1000000,
    MOVED_DEPTH_MAX = 128,
};

static unsigned access_for(enum fs_operation kind)
{
    switch (kind) {
    case FS_READ_CONTENT:
        return ACCESS_READ;
    case FS_ENUMERATE:
        return ACCESS_LIST;
    case FS_EXEC:
        return ACCESS_EXEC;
    default:
        return action_of(kind) == ACTION_FS_READ ? ACCESS_STAT : ACCESS_WRITE;
    }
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
    if (action_of(operation) == ACTION_FS_READ && is_python_probe(mediator, target))
        return true;
    if (access_for(operation) != ACCESS_STAT)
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
    return (target->fd >= 0 || action_of(operation) != ACTION_FS_READ) &&
           spelling_is_alias(mediator, target, operation);
}

static const char EVADES_RULE[] =
    "is on a file system that may ignore case, and the policy guards that name in another case";

static int ask_about_target(const struct operation *operation, const struct effect *effect)
{
    const struct mediator *mediator = operation->caller->mediator;
    const struct target *target = effect->target;
    const char *refusal = reach_refusal(mediator->rules, target, effect->kind);
    if (!refusal && is_misspelled(mediator, target, effect->kind))
        refusal = "resolves to a different path, so it is not the identity policy judged";
    if (!refusal && target->fd == -ENOENT && action_of(effect->kind) != ACTION_FS_READ &&
        spelling_evades_rule(mediator, target, target->path, effect->kind))
        refusal = EVADES_RULE;
    bool is_left_out = !refusal && target_is_made_up(target) && serves_environment(mediator);
    if (is_left_out)
        refusal = "is left out, as the policy permitted nothing there when this command started";
    return permits_ask(&(struct path_question){ operation, target, target->path, effect->kind,
                                                refusal, is_left_out });
}

static int ask_about_implied(const struct operation *operation, const char *path,
                             enum fs_operation kind)
{
    const struct mediator *mediator = operation->caller->mediator;
    const struct target *destination = operation->new_name;
    const char *refusal = reach_refusal_of_path(mediator->rules, path);
    if (!refusal && destination && path_is_beneath(path, destination->path) &&
        spelling_evades_rule(mediator, destination, path, kind))
        refusal = EVADES_RULE;
    return permits_ask(&(struct path_question){ operation, NULL, path, kind, refusal, false });
}

static int judge_fully(const struct operation *operation, const struct effect *effect)
{
    const struct mediator *mediator = operation->caller->mediator;
    const struct target *target = effect->target;
    bool is_decided = judge_is_decided(mediator, target);

    /* The shell has no lists to speak of, so what stops it must be a decision. */
    if (!is_decided || !target_is_made_up(target)) {
        int r = check_lists(mediator, target, access_for(effect->kind));
        if (r < 0)
            return is_decided ? -EACCES : r;
    }
    if (!is_decided)
        return reach_forbids_change(mediator->rules, target, effect->kind) ||
                       is_misspelled(mediator, target, effect->kind)
                   ? -EACCES
                   : 0;
    return needs_no_permit(mediator, target, effect->kind) ||
                   (operation->is_forecast && is_program_lookup(mediator, target))
               ? 0
               : ask_about_target(operation, effect);
}

static int judge_effect(const struct operation *operation, const struct effect *effect)
{
    if (effect->check == CHECK_ALL)
        return judge_fully(operation, effect);
    if (effect->check == CHECK_NOTHING ||
        !judge_is_decided(operation->caller->mediator, effect->target))
        return 0;
    return effect->check == CHECK_POLICY
               ? ask_about_target(operation, effect)
               : ask_about_implied(operation, effect->target->path, effect->kind);
}

int judge_effects(const struct operation *operation)
{
    int r = absence_answer(operation);
    if (r != ABSENCE_UNSETTLED)
        return r;
    r = 0;
    for (size_t i = 0; r == 0 && i < EFFECTS_MAX && operation->effects[i].target; i++)
        r = judge_effect(operation, &operation->effects[i]);
    return r;
}

struct moving_tree {
    const struct operation *operation;
    size_t entry_count;
};

static int judge_entry_move(const struct operation *operation, const char *from, const char *to)
{
    int r = ask_about_implied(operation, from, FS_RENAME);
    if (r == 0)
        r = ask_about_implied(operation, from, FS_READ_CONTENT);
    return r < 0 ? r : ask_about_implied(operation, to, FS_RENAME);
}

/* Judges moving everything beneath `name`, if that is a directory. */
static int judge_tree_move(struct moving_tree *tree, int parent, const char *name, const char *from,
                           const char *to, unsigned depth)
{
    int fd = or_errno(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return fd == -ENOTDIR || fd == -ENOENT ? 0 : fd;
    AUTO_DIRECTORY DIR *directory = directory_of_fd(fd);
    if (!directory)
        return -ENOMEM;
    for (const struct dirent *entry; (entry = directory_next(directory));) {
        if (++tree->entry_count > MOVED_ENTRIES_MAX || depth > MOVED_DEPTH_MAX)
            return -EXDEV;
        AUTO_FREE char *old_path = path_join(from, entry->d_name);
        AUTO_FREE char *new_path = path_join(to, entry->d_name);
        int r = judge_entry_move(tree->operation, old_path, new_path);
        if (r == 0 && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
            r = judge_tree_move(tree, fd, entry->d_name, old_path, new_path, depth + 1);
        if (r < 0)
            return r;
    }
    return -errno;
}

int judge_moved_tree(const struct operation *operation)
{
    const struct target *from = operation->target;
    if (!target_is(from, S_IFDIR) || !judge_is_decided(operation->caller->mediator, from))
        return 0;
    return judge_tree_move(&(struct moving_tree){ .operation = operation }, from->parent,
                           path_last_name(from->path), from->path, operation->new_name->path, 0);
}
