#include "examiner/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "examiner/named.h"
#include "examiner/words.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/repository.h"
#include "lib/git/secret_names.h"

/* The standard library's `changes_tool_settings` closes these by name. Here they are read for the
 * scripts that they run, and followed where they are links. */
#define SETTINGS_FOLDERS \
    "@(.claude|.codex|.cursor|.gemini|.opencode|.pi|.vscode|.zed|.husky|.lefthook)"
#define SETTINGS_FILES                                                                      \
    "@(.mcp.json|.envrc|.envrc.*|opencode.json?(c)|?(.)lefthook?(-local).@(yml|yaml|toml)|" \
    ".pre-commit-config.yaml|?(.)mise?(.local).toml)"
#define FILES_IN_FOLDERS "@(settings?(.local).json|mcp.json|hooks.json|config.toml)"

enum {
    STEPS_MAX = 20000000, /* entries listed, and names followed */
};

static void add_user_config(struct surveyor *surveyor)
{
    AUTO_FREE char *folder = path_join(variable_or("XDG_CONFIG_HOME", "~/.config"), "git");
    AUTO_FREE char *in_base = path_join(folder, "config");
    /* Box copies these two into the box, so neither may come to lead to another file. */
    for (size_t i = 0; i < 2; i++) {
        AUTO_FREE char *path = path_join(folder, i ? "attributes" : "ignore");
        free(named_add_route(surveyor, "/", path, ROLE_GIT_SETTINGS));
    }
    const char *files[] = { getenv("GIT_CONFIG_SYSTEM"), getenv("GIT_CONFIG_GLOBAL"),
                            "/etc/gitconfig", in_base, "~/.gitconfig" };
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (files[i])
            named_by_git_config(surveyor, "/", files[i]);
}

static void begin_work_tree(struct surveyor *surveyor, const char *top)
{
    string_set_done(&surveyor->scanned);
    surveyor->top = top;
}

static void add_repository(struct surveyor *surveyor, const char *top, const char *directory)
{
    AUTO_FREE char *common = repository_common_directory(directory);
    begin_work_tree(surveyor, top);
    if (!common)
        return;
    const char *both[] = { directory, common };
    for (size_t i = 0; i < ARRAY_LEN(both); i++) {
        free(named_add_route(surveyor, "/", both[i], ROLE_REPOSITORY));
        named_add(surveyor, FINDING_GIT_DIRECTORY, ROLE_NONE, both[i]);
    }
    named_by_hooks(surveyor, common, "hooks");
    named_by_git_config(surveyor, common, "config");
    named_by_git_config(surveyor, directory, "config.worktree");
    add_user_config(surveyor);
}

static void add_work_tree(struct surveyor *surveyor, const char *top)
{
    AUTO_FREE char *entry = path_join(top, ".git");
    free(named_add_route(surveyor, "/", entry, ROLE_REPOSITORY));
    AUTO_FREE char *directory = repository_directory(top);
    if (directory)
        add_repository(surveyor, top, directory);
}

/* Its HEAD stays, since that is how the next survey finds it. */
static bool add_if_bare(struct surveyor *surveyor, const char *directory)
{
    AUTO_FREE char *head = path_join(directory, "HEAD");
    AUTO_FREE char *entry = path_join(directory, ".git");
    struct stat status;
    if (lstat(head, &status) < 0 || S_ISDIR(status.st_mode) || lstat(entry, &status) == 0)
        return false;
    free(named_add_route(surveyor, "/", head, ROLE_REPOSITORY));
    add_repository(surveyor, directory, directory);
    return true;
}

/* `levels` is how far above the entry its commands run. */
static void add_settings(struct surveyor *surveyor, const FTSENT *entry, int levels)
{
    AUTO_FREE char *parent = path_parent(entry->fts_path);
    AUTO_FREE char *top = levels > 1 ? path_parent(parent) : string_copy(parent);
    begin_work_tree(surveyor, top);
    named_by_settings(surveyor, top, &entry->fts_path[strlen(top) + 1]);
}

static bool is_link(const FTSENT *entry)
{
    char byte;
    return entry->fts_info != FTS_D && readlink(entry->fts_path, &byte, 1) > 0;
}

/* A policy sees a path with its links resolved, so the name of a link protects nothing. The whole
 * route is closed, or one run could hide the link's end from the next. */
static void add_linked_secret(struct surveyor *surveyor, const char *link, enum role role)
{
    if (file_type(link) != S_IFDIR)
        free(named_add_route(surveyor, "/", link, role));
}

/* An entry's number is its depth in a folder of settings, and its pointer is the bare repository
 * that it lies in. */
static void visit(struct surveyor *surveyor, FTS *walk, FTSENT *entry)
{
    const char *name = entry->fts_name;
    /* Most entries are told by their first letter to be none of these. */
    bool is_folder = name[0] == '.' && text_matches(SETTINGS_FOLDERS, name);
    bool is_file = strchr(".olm", name[0]) && text_matches(SETTINGS_FILES, name);
    long depth_in_folder = entry->fts_parent->fts_number;
    entry->fts_number = is_folder ? 1 : depth_in_folder > 0 ? depth_in_folder + 1 : 0;
    entry->fts_pointer = entry->fts_parent->fts_pointer;
    /* Claude Code keeps whole work trees in its folder. */
    if (text_equal(name, "worktrees"))
        entry->fts_number = 0;

    if (text_equal(name, ".git") || text_equal(name, "node_modules"))
        fts_set(walk, entry, FTS_SKIP);
    if (text_equal(name, ".git")) {
        AUTO_FREE char *top = path_parent(entry->fts_path);
        add_work_tree(surveyor, top);
    } else if (entry->fts_info == FTS_D && !entry->fts_pointer) {
        entry->fts_pointer = add_if_bare(surveyor, entry->fts_path) ? entry : NULL;
    } else if (is_file || (depth_in_folder == 1 && text_matches(FILES_IN_FOLDERS, name))) {
        add_settings(surveyor, entry, is_file ? 1 : 2);
    }
    if ((is_file || entry->fts_number > 0) && !word_names_data(name) && is_link(entry))
        free(named_add_tree(surveyor, "/", entry->fts_path, ROLE_HOOK));
    enum role role = secret_names_role(name);
    if (role && is_link(entry))
        add_linked_secret(surveyor, entry->fts_path, role);
}

/* `next` follows the directory in the walk. If it is no entry with a letter, only the flag of
 * Linux's own file systems can tell. */
static bool ignores_case(const FTSENT *directory, const FTSENT *next)
{
    AUTO_FREE char *flipped = string_copy(next->fts_path);
    if (next != directory && text_flip_case(&flipped[next->fts_pathlen - next->fts_namelen]))
        return lstat(flipped, &(struct stat){ 0 }) == 0;
    flipped[directory->fts_pathlen] = '\0';
    AUTO_CLOSE int fd = open(flipped, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int flags;
    return ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_CASEFOLD_FL);
}

static bool walk_project(struct surveyor *surveyor)
{
    char *roots[] = { (char *)surveyor->scope->root, NULL };
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return false;
    const FTSENT *entered = NULL;
    errno = 0;
    for (FTSENT *entry; --surveyor->steps_left > 0 && (entry = fts_read(walk)); errno = 0) {
        if (entered && ignores_case(entered, entry))
            named_add(surveyor, FINDING_IGNORES_CASE, ROLE_NONE, surveyor->scope->root);
        entered = entry->fts_info == FTS_D ? entry : NULL;
        /* An earlier run may have closed it, to hide what it holds. */
        if (entry->fts_info == FTS_DNR ||
            (entry->fts_info == FTS_D && access(entry->fts_path, X_OK) < 0))
            named_add(surveyor, FINDING_CONTENTS, ROLE_HOOK, entry->fts_path);
        if (entry->fts_level == 0 && entry->fts_info == FTS_DNR)
            surveyor->steps_left = 0;
        if (entry->fts_level > 0 && entry->fts_info != FTS_DP)
            visit(surveyor, walk, entry);
    }
    bool is_whole = errno == 0;
    fts_close(walk);
    return is_whole;
}

bool survey_project(const struct survey_scope *scope, struct buffer *findings)
{
    struct surveyor surveyor = { .scope = scope, .findings = findings, .steps_left = STEPS_MAX };
    /* The repositories around the project, and the user's own settings, can name its files too. */
    begin_work_tree(&surveyor, scope->root);
    add_user_config(&surveyor);
    for (char *top = string_copy(scope->root); top;) {
        AUTO_FREE char *inner = top;
        AUTO_FREE char *parent = path_parent(inner);
        top = text_equal(inner, "/") ? NULL : repository_top(parent);
        if (top)
            add_work_tree(&surveyor, top);
    }
    add_if_bare(&surveyor, scope->root);
    bool is_whole = walk_project(&surveyor);
    string_set_done(&surveyor.scanned);
    string_set_done(&surveyor.found);
    return is_whole && !findings->overflowed && surveyor.steps_left > 0;
}

bool survey_new_repository(const struct survey_scope *scope, const char *top,
                           struct buffer *findings)
{
    struct surveyor surveyor = { .scope = scope, .findings = findings, .steps_left = STEPS_MAX };
    AUTO_FREE char *directory = path_join(top, ".git");
    named_add(&surveyor, FINDING_NEW_GIT_DIRECTORY, ROLE_NONE, directory);
    begin_work_tree(&surveyor, top);
    add_user_config(&surveyor);
    string_set_done(&surveyor.scanned);
    string_set_done(&surveyor.found);
    return !findings->overflowed && surveyor.steps_left > 0;
}
