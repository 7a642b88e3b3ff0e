/* The filesystem lists, judged against the host. */
#include <fcntl.h>
#include <linux/openat2.h>

#include "config/judge.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/view/view.h"

/* Gives -ELOOP if any component is a symbolic link. */
static int stat_without_links(const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = file_open(AT_FDCWD, path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    return fd < 0 ? fd : or_errno(fstat(fd, status));
}

static int check_protected(const struct judge *judge, const char *path, enum grant_list list)
{
    const char *box_dir = judge->config->box_dir;
    const char *reason = protected_system_reason(path, list);
    if (reason)
        return error_set(judge->err, -EPERM, "%s: %s", path, reason);
    const char *store = credential_store_beneath(judge->credential_stores, path);
    if (store)
        return error_set(judge->err, -EPERM,
                         "%s contains a credential store, %s; grant only the paths needed", path,
                         store);
    if (!list_reads(list) && !list_writes(list) && path_find_tree(judge->credential_stores, path))
        return error_set(judge->err, -EPERM, "%s is in a credential store, which `%s` cannot name",
                         path, grant_list_name(list));
    if (path_is_beneath(path, box_dir))
        return error_set(judge->err, -EPERM, "the grant would expose private Box state in %s",
                         box_dir);
    if (text_equal(path, box_dir) || (list != LIST_METADATA && path_is_within(box_dir, path)))
        return error_set(judge->err, -EPERM, "the grant would expose the Box's own directory, %s",
                         box_dir);
    return 0;
}

static int explain_link(const struct judge *judge, const char *path, enum grant_list list)
{
    AUTO_FREE char *canonical = realpath(path, NULL);
    struct stat status;
    int r = canonical && list != LIST_DENY ? check_protected(judge, canonical, list) : 0;
    if (lstat(path, &status) < 0)
        return -errno;
    AUTO_FREE char *further = r < 0 ? string_format("; %s", judge->err->text) : string_copy("");
    if (!S_ISLNK(status.st_mode))
        error_describe(judge->err, "%s is not the path the kernel checks, which is %s%s", path,
                       canonical ? canonical : "unknown", further);
    else
        error_describe(judge->err, "%s is a symbolic link to %s%s", path,
                       canonical ? canonical : "a path that is not there", further);
    return -ELOOP;
}

static int check_existence(const struct judge *judge, const char *path, enum grant_list list,
                           struct stat *status)
{
    int r = stat_without_links(path, status);
    if (r == -ELOOP && (r = explain_link(judge, path, list)) == -ELOOP)
        return r;
    if (r < 0)
        return error_set(judge->err, r, "%s is not there: %s (os error %d)", path, strerror(-r),
                         -r);
    return 0;
}

static int check_kind(const char *path, enum grant_list list, const struct stat *status,
                      struct error *err)
{
    if (S_ISDIR(status->st_mode)) {
        if (list != LIST_READ_FILE && list != LIST_WRITE_FILE)
            return 0;
        return error_set(err, -EISDIR,
                         "%s is a directory; `%s` names one file, and a tree belongs in `%s`", path,
                         grant_list_name(list), list_reads(list) ? "read" : "write");
    }
    if (list == LIST_LIST)
        return error_set(err, -ENOTDIR, "%s is a file, and `list` enumerates a directory tree",
                         path);
    if (list == LIST_METADATA)
        return error_set(err, -ENOTDIR, "%s is a file, and `metadata` covers a directory tree",
                         path);
    int r = list == LIST_EXEC ? check_runnable(path, status, err) : 0;
    return r == -ENOEXEC ? error_set(err, r, "%s is not an executable regular file", path) : r;
}

/* The directory that holds box.toml and the policy, or NULL if they lie apart. */
static char *authority_directory(const struct config *config)
{
    AUTO_FREE char *directory = path_parent(config->file.path);
    AUTO_FREE char *other = path_parent(config->policy.path ?: config->file.path);
    return text_equal(directory, other) ? take_ptr(&directory) : NULL;
}

static bool is_same_file(const struct source_file *source, const struct stat *status)
{
    return source->path && source->device == status->st_dev && source->inode == status->st_ino;
}

/* Whether a grant on `tree` reaches `path`, given that it leaves out `excluded`. */
static bool reaches(const char *tree, const char *path, const char *excluded)
{
    return path && path_is_within(path, tree) &&
           !(excluded && path_is_beneath(excluded, tree) && path_is_within(path, excluded));
}

static int check_writable(const struct judge *judge, const char *path, enum grant_list list,
                          const struct stat *status)
{
    const struct config *config = judge->config;
    AUTO_FREE char *excluded = authority_directory(config);
    if (is_same_file(&config->policy, status) || reaches(path, config->policy.path, excluded) ||
        reaches(path, config->policy.entry, excluded))
        return error_set(judge->err, -EPERM, "`%s` reaches this box's policy file, %s",
                         grant_list_name(list), config->policy.path);
    /* A link cannot be kept read-only: the process could point it at a file of its own. */
    if (is_same_file(&config->file, status) ||
        (!text_equal(config->file.entry, config->file.path) &&
         reaches(path, config->file.entry, excluded)))
        return error_set(judge->err, -EPERM, "`%s` reaches this box's configuration file, %s",
                         grant_list_name(list), config->file.entry);
    for (size_t i = 0; i < judge->server_search_path.count; i++)
        if (path_is_within(judge->server_search_path.items[i], path))
            return error_set(judge->err, -EPERM,
                             "%s is at or above %s, which is on your PATH, so the process could "
                             "replace an MCP server's program",
                             path, judge->server_search_path.items[i]);
    return 0;
}

/* The file that `path` leads to, if only its last name is a link. A credential store's files must
 * be named as they are. */
static char *follow_link_to_file(const struct judge *judge, const char *path)
{
    AUTO_FREE char *parent = path_parent(path), *file = realpath(path, NULL);
    struct stat status;
    return file && !text_equal(file, path) && stat_without_links(parent, &status) == 0 &&
                   file_type(file) == S_IFREG && !path_find_tree(judge->credential_stores, path) &&
                   !path_find_tree(judge->credential_stores, file)
               ? take_ptr(&file)
               : NULL;
}

static int judge_read_only_tree(const struct judge *judge, const struct process *process,
                                const char *path)
{
    struct stat status;
    int r = check_existence(judge, path, LIST_DENY, &status);
    if (r == 0 && !S_ISDIR(status.st_mode))
        return error_set(judge->err, -ENOTDIR, "%s is a file, and `deny_write` names a directory",
                         path);
    for (size_t i = 0; r == 0 && i < process->grant_count; i++)
        if (process->grants[i].list == LIST_WRITE && path_is_beneath(path, process->grants[i].path))
            return 0;
    return r
               ?: error_set(judge->err, -EINVAL,
                            "%s lies inside no `write` entry, so `deny_write` "
                            "would take nothing away",
                            path);
}

static int judge_entry(const struct judge *judge, struct process *process, enum grant_list list,
                       const char *entry)
{
    if (list == LIST_DENY_WRITE)
        return judge_read_only_tree(judge, process, entry);
    AUTO_FREE char *linked = list_reads(list) ? follow_link_to_file(judge, entry) : NULL;
    const char *path = linked ?: entry;
    struct stat status;
    int r = list == LIST_DENY ? 0 : check_protected(judge, path, list);
    if (r == 0)
        r = check_existence(judge, path, list, &status);
    if (r == 0)
        r = check_kind(path, list, &status, judge->err);
    if (r == 0 && list_writes(list))
        r = check_writable(judge, path, list, &status);
    if (r < 0)
        return r;

    bool in_store = list != LIST_DENY && path_find_tree(judge->credential_stores, path);
    *ARRAY_APPEND(process->grants, process->grant_count) = (struct grant){
        .list = list,
        .path = string_copy(path),
        .is_directory = S_ISDIR(status.st_mode),
        .in_credential_store = in_store,
        .link = linked ? entry : NULL,
    };
    if (in_store && list_reads(list))
        strings_add_owned(&process->credential_reads, path_abbreviate(path, judge->config->home));
    return 0;
}

/* Hides `path` if a grant encloses it and no `deny` covers it yet. */
static bool exclude(struct process *process, const char *path, bool is_directory)
{
    bool enclosed = false;
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        if (grant->list == LIST_DENY && path_is_within(path, grant->path))
            return true;
        enclosed |= grant->list != LIST_DENY && path_is_beneath(path, grant->path);
    }
    if (enclosed)
        *ARRAY_APPEND(process->grants, process->grant_count) = (struct grant){
            .list = LIST_DENY,
            .path = string_copy(path),
            .is_directory = is_directory,
            .is_implicit = true,
        };
    return enclosed;
}

/* For a file whose directory cannot be left out: the grant names that very directory, or the two
 * files lie apart. */
static void protect_source(struct process *process, const char *path)
{
    bool readable = false, writable = false;
    for (size_t i = 0; path && i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        if (!path_is_beneath(path, grant->path))
            continue;
        readable |= grant->list == LIST_READ || grant->list == LIST_EXEC;
        writable |= grant->list == LIST_WRITE;
    }
    if (readable)
        exclude(process, path, false);
    else if (writable)
        strings_add(&process->read_only, path);
}

static void exclude_box_files(const struct config *config, struct process *process)
{
    AUTO_FREE char *directory = authority_directory(config);
    if (!directory || !exclude(process, directory, true)) {
        protect_source(process, config->file.path);
        protect_source(process, config->policy.path);
    }
    exclude(process, config->box_dir, true);
}

/* Sorts by path, a `deny` before a grant of the same path. */
static int compare_grants(const void *left, const void *right)
{
    const struct grant *a = left, *b = right;
    int order = view_compare_paths(a->path, b->path);
    if (order == 0)
        order = (b->list == LIST_DENY) - (a->list == LIST_DENY);
    return order ? order : (int)a->list - (int)b->list;
}

static int refuse_grant(const struct judge *judge, const struct process *process,
                        const struct grant *grant)
{
    const struct path_entry *entry = process->table->lists[grant->list].entries;
    while (!text_equal(entry->path, grant->link ?: grant->path))
        entry++;
    config_refuse_entry(judge->config, process->table, entry, judge->err);
    return -EINVAL;
}

static int check_nesting(const struct judge *judge, const struct process *process)
{
    AUTO_FREE struct grant *sorted = memory_zeroed(process->grant_count + 1, sizeof(*sorted));
    for (size_t i = 0; i < process->grant_count; i++)
        sorted[i] = process->grants[i];
    qsort(sorted, process->grant_count, sizeof(*sorted), compare_grants);

    /* In this order, only the latest outermost entry of an operation can enclose the next. */
    const struct grant *latest[LIST_COUNT] = { 0 };
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &sorted[i], *deny = latest[LIST_DENY];
        enum grant_list operation = list_reads(grant->list)    ? LIST_READ
                                    : list_writes(grant->list) ? LIST_WRITE
                                                               : grant->list;
        const struct grant *outer = latest[operation];
        if (deny && path_is_within(grant->path, deny->path)) {
            if (grant->list == LIST_DENY)
                continue;
            error_describe(judge->err, "%s is covered entirely by %s, %s", grant->path, deny->path,
                           deny->is_implicit ? "which holds this box's own files and is left out "
                                               "of the grant that encloses it"
                                             : "named by `deny`");
            return refuse_grant(judge, process, grant);
        }
        /* A link adds a name, even to a file that is granted already. */
        if (grant->link)
            continue;
        if (outer && path_is_within(grant->path, outer->path)) {
            error_describe(judge->err, "%s lies inside %s, granted by `%s`", grant->path,
                           outer->path, grant_list_name(outer->list));
            return refuse_grant(judge, process, grant);
        }
        latest[operation] = grant;
    }
    return 0;
}

int judge_grants(const struct judge *judge, struct process *process)
{
    for (enum grant_list list = 0; list < LIST_COUNT; list++) {
        const struct path_list *entries = &process->table->lists[list];
        for (size_t i = 0; i < entries->count; i++) {
            int r = judge_entry(judge, process, list, entries->entries[i].path);
            if (r < 0) {
                config_refuse_entry(judge->config, process->table, &entries->entries[i],
                                    judge->err);
                return r;
            }
        }
    }
    exclude_box_files(judge->config, process);
    return check_nesting(judge, process);
}

bool process_is_granted(const struct process *process, const char *path, unsigned lists)
{
    bool is_covered = false;
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        if (!path_is_within(path, grant->path))
            continue;
        if (grant->list == LIST_DENY)
            return false;
        is_covered |= (lists >> grant->list & 1) != 0;
    }
    return is_covered;
}

bool processes_can_write(const struct processes *processes, const char *path)
{
    const struct process *agent = &processes->agent;
    const char *trees[] = { agent->workspace, agent->canonical_home };
    for (size_t i = 0; i < ARRAY_LEN(trees); i++)
        if (trees[i] && !path_is_within(processes->operator_home, trees[i]) &&
            path_is_within(path, trees[i]))
            return true;
    FOR_EACH_PROCESS(process, processes)
        if (process_is_granted(process, path, 1U << LIST_WRITE | 1U << LIST_WRITE_FILE))
            return true;
    return false;
}

int judge_granted_links(const struct judge *judge, const struct processes *processes,
                        const struct process *process)
{
    for (size_t index = 0; index < process->grant_count; index++) {
        const struct grant *grant = &process->grants[index];
        if (!grant->link)
            continue;
        AUTO_STRINGS struct strings links = { 0 };
        free(path_resolve_noting_links(grant->link, &links));
        for (size_t i = 0; i < links.count; i++) {
            if (!processes_can_write(processes, links.items[i]))
                continue;
            error_describe(judge->err,
                           "%s is a symbolic link that the workload could point at "
                           "another file; name %s instead",
                           links.items[i], grant->path);
            return refuse_grant(judge, process, grant);
        }
    }
    return 0;
}

int process_recheck(const struct process *process, struct error *err)
{
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        struct stat status;
        int r = stat_without_links(grant->path, &status);
        if (r == 0 && S_ISDIR(status.st_mode) == grant->is_directory)
            continue;
        return error_set(err, -ESTALE, "`%s` path %s has %s since the run judged it",
                         process->table->title, grant->path,
                         r == 0        ? "changed kind"
                         : r == -ELOOP ? "become a symbolic link"
                                       : "vanished");
    }
    return 0;
}
