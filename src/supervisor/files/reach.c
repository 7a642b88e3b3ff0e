#include "supervisor/files/reach.h"

#include "lib/base/path.h"
#include "supervisor/files/permits.h"

static const char AUTHORITY[] =
    "resolves to an authority source that this run loaded, which no policy may open or change";
static const char STATE[] = "resolves into trusted Box state, which no policy may open";
static const char SECRET[] =
    "resolves to a file that a credential is read from, which no policy may open or change";
static const char TOOLCHAIN[] =
    "is or leads to a toolchain or a secret source, which no policy may change";
static const char PINNED[] = "holds a path that a `deny` list names, so it cannot move";

static bool holds_any(const char *tree, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_is_within(paths->items[i], tree))
            return true;
    return false;
}

/* An editor or a renewal replaces these files, so their identity is looked up afresh. */
static bool is_link_to_any(const struct strings *paths, const struct target *target)
{
    if (!target_is(target, S_IFREG) || target->status.st_nlink < 2)
        return false;
    struct stat file;
    for (size_t i = 0; i < paths->count; i++)
        if (stat(paths->items[i], &file) == 0 && same_file(&file, &target->status))
            return true;
    return false;
}

static bool is_authority_file(const struct mediator_rules *rules, const struct target *target)
{
    for (size_t i = 0; target->fd >= 0 && i < rules->authority_paths.count; i++)
        if (identity_is(rules->authority_files[i], &target->status))
            return true;
    return is_link_to_any(&rules->authority_paths, target);
}

/* An ancestor that does not exist yet could be made a link, or moved in with content. */
static bool changes_directory(enum fs_operation operation)
{
    return operation == FS_RENAME || operation == FS_REMOVE_DIR || operation == FS_REMOVE_FILE ||
           operation == FS_SET_PERMISSIONS || operation == FS_SYMLINK;
}

/* A denied file may be replaced, since it is denied by path. It is the old file that must not turn
 * up under another name. */
static bool uncovers_denied_path(const struct mediator_rules *rules, const struct target *target,
                                 enum fs_operation operation)
{
    return operation == FS_RENAME && target->is_moving &&
           holds_any(target->path, &rules->pinned_paths);
}

const char *reach_refusal_of_path(const struct mediator_rules *rules, const char *path)
{
    if (path_find_tree(&rules->authority_paths, path))
        return AUTHORITY;
    if (path_is_within(path, rules->box_dir))
        return STATE;
    return path_find_tree(&rules->secret_paths, path) ? SECRET : NULL;
}

const char *reach_refusal(const struct mediator_rules *rules, const struct target *target,
                          enum fs_operation operation)
{
    const char *reason = reach_refusal_of_path(rules, target->path);
    if (reason)
        return reason;
    bool is_changed = changes_directory(operation);
    if (is_authority_file(rules, target) ||
        (is_changed && holds_any(target->path, &rules->authority_paths)))
        return AUTHORITY;
    if (is_changed && path_is_within(rules->box_dir, target->path))
        return STATE;
    if (is_link_to_any(&rules->secret_paths, target) ||
        (is_changed && holds_any(target->path, &rules->secret_paths)))
        return SECRET;
    if ((is_changed && holds_any(target->path, &rules->toolchain_paths)) ||
        (action_of(operation) != ACTION_FS_READ &&
         path_find_tree(&rules->toolchain_paths, target->path)))
        return TOOLCHAIN;
    return uncovers_denied_path(rules, target, operation) ? PINNED : NULL;
}

bool reach_forbids_change(const struct mediator_rules *rules, const struct target *target,
                          enum fs_operation operation)
{
    if (!target_is_in(target, REGION_HOST))
        return false;
    if (operation == FS_WRITE_CONTENT || operation == FS_SET_PERMISSIONS)
        return is_authority_file(rules, target);
    return uncovers_denied_path(rules, target, operation);
}
