#include "cli/init/git.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/init/host.h"
#include "cli/init/survey.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/spawn.h"

enum {
    ANSWER_BYTES_MAX = 16 * MIB,
    ANSWER_WAIT_MS = 60000,
    LINKS_MAX = 40, /* in one path, as in the kernel */
};

struct repository {
    struct protection *protection;
    const char *git;
    const char *directory;
    char *top, *git_directory, *common_directory;
    struct error *err;
};

static void repository_done(struct repository *repository)
{
    free(repository->top);
    free(repository->git_directory);
    free(repository->common_directory);
}

/* Returns git's exit status. `question` is words between spaces; none of them runs a hook. */
static int ask(const struct repository *repository, const char *question, struct buffer *answer)
{
    AUTO_STRINGS struct strings argv = { 0 };
    strings_add(&argv, repository->git);
    strings_add(&argv, "-C");
    strings_add(&argv, repository->directory);
    strings_split(&argv, question, ' ');
    struct spawn git = { .argv = argv.items, .environment = environ };
    /* A FIFO in place of one of its files would hold git for ever. */
    int status = spawn_capture(&git, SPAWN_ERRORS_DROPPED, ANSWER_WAIT_MS, answer);
    int r = status < 0 || WIFEXITED(status) ? status : -EIO;
    if (r < 0)
        return error_system(repository->err, r, "git gave no answer in %s", repository->directory);
    return WEXITSTATUS(status);
}

/* One path to a question, since a path may hold a line break. Leaves NULL if git has none. */
static int ask_path(const struct repository *repository, const char *question, char **ret)
{
    AUTO_BUFFER struct buffer answer = buffer_with_limit(PATH_MAX);
    int r = ask(repository, question, &answer);
    if (r != 0 || answer.len < 2)
        return r < 0 ? r : 0;
    buffer_truncate(&answer, answer.len - 1);
    const char *path = buffer_string(&answer);
    AUTO_FREE char *joined = path_join(repository->directory, path);
    *ret = realpath(path[0] == '/' ? path : joined, NULL);
    return 0;
}

static bool is_writable(const struct protection *protection, const char *path)
{
    const char *outer = protection->outer_directory;
    return path_is_beneath(path, protection->project) || (outer && path_is_beneath(path, outer));
}

static void add_once(struct strings *list, const char *path)
{
    if (!strings_contain(list, path))
        strings_add(list, path);
}

/* The policy closes these names in any case. */
static bool is_git_name(const struct protection *protection, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    const char *name = path_last_name(path);
    return strings_contain(&protection->directories, path) ||
           (strings_contain(&protection->directories, parent) &&
            (text_starts_with(name, "config") || text_equal(name, "hooks")));
}

/* Resolves `path` from `base` as the kernel would, closing each name on the way: to replace any of
 * them would make the path lead elsewhere. Returns the heap path that it comes to. */
static char *close_route(struct protection *protection, const char *base, const char *path,
                         int *links)
{
    AUTO_STRINGS struct strings names = { 0 };
    strings_split(&names, path, '/');
    char *here = string_copy(path[0] == '/' ? "/" : base);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!*name || text_equal(name, "."))
            continue;
        AUTO_FREE char *parent = here;
        here = text_equal(name, "..") ? path_parent(parent) : path_join(parent, name);
        if (is_writable(protection, here) && !is_git_name(protection, here))
            add_once(&protection->closed_names, here);
        char text[PATH_MAX] = "";
        if (readlink(here, text, sizeof(text) - 1) > 0 && ++*links <= LINKS_MAX) {
            free(here);
            here = close_route(protection, parent, text, links);
        }
    }
    return here;
}

/* Returns the heap path that was closed. */
static char *close_tree(struct protection *protection, const char *base, const char *path)
{
    char *end = close_route(protection, base, path, &(int){ 0 });
    AUTO_FREE char *parent = path_parent(end);
    if (is_writable(protection, end) && !is_git_name(protection, end) &&
        !is_git_name(protection, parent))
        add_once(&protection->closed_trees, end);
    return end;
}

/* A hook is often a link to a script that is kept in the project. */
static void close_linked_hooks(struct protection *protection, const char *hooks)
{
    DIR *directory = opendir(hooks);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char byte;
        if (readlinkat(dirfd(directory), entry->d_name, &byte, 1) > 0)
            free(close_tree(protection, hooks, entry->d_name));
    }
    closedir(directory);
}

static int close_hooks(const struct repository *repository, const char *base, const char *path)
{
    struct protection *protection = repository->protection;
    AUTO_FREE char *hooks = close_tree(protection, base, path);
    if (text_equal(hooks, protection->project))
        return error_set(repository->err, -EINVAL,
                         "git takes its hooks from the project's top directory, so the project "
                         "cannot be made writable; give core.hooksPath a directory of its own");
    close_linked_hooks(protection, hooks);
    /* Husky's hooks, in .husky/_, each run the script of the same name one level up. */
    if (text_equal(path_last_name(hooks), "_"))
        free(close_tree(protection, hooks, ".."));
    return 0;
}

struct setting {
    const char *file; /* NULL if it came from none */
    char *key;
    const char *value;
};

/* Takes "<origin> NUL <key> LF <value> NUL". The setting points into `rest`. */
static bool take_setting(struct slice *rest, struct setting *ret)
{
    struct slice origin, entry;
    if (!slice_take_until(rest, '\0', &origin) || !slice_take_until(rest, '\0', &entry))
        return false;
    ret->file = slice_skip_prefix(&origin, "file:") ? (const char *)origin.ptr : NULL;
    ret->key = (char *)entry.ptr;
    char *line_break = strchr(ret->key, '\n');
    ret->value = line_break ? &line_break[1] : "";
    if (line_break)
        *line_break = '\0';
    return true;
}

static void replace(char **text, const char *value)
{
    free(*text);
    *text = string_copy(value);
}

static void use_any_setting(const struct repository *repository, const struct setting *setting)
{
    struct protection *protection = repository->protection;
    if (setting->file)
        free(close_tree(protection, repository->top, setting->file));
    if (!text_equal(repository->directory, protection->project))
        return;
    if (text_equal(setting->key, "user.name"))
        replace(&protection->user_name, setting->value);
    if (text_equal(setting->key, "user.email"))
        replace(&protection->user_email, setting->value);
}

/* A file that is included counts even while it is missing, or its condition is false. */
static int use_path_setting(const struct repository *repository, const struct setting *setting)
{
    if (!*setting->value)
        return 0;
    if (text_equal(setting->key, "core.hookspath"))
        return close_hooks(repository, repository->top, setting->value);
    const char *file = setting->file ? setting->file : "";
    AUTO_FREE char *beside =
        string_format("%.*s%s", (int)(path_last_name(file) - file), file, setting->value);
    free(close_tree(repository->protection, repository->top,
                    setting->value[0] == '/' ? setting->value : beside));
    return 0;
}

static int read_settings(const struct repository *repository)
{
    AUTO_BUFFER struct buffer all = buffer_with_limit(ANSWER_BYTES_MAX);
    AUTO_BUFFER struct buffer paths = buffer_with_limit(ANSWER_BYTES_MAX);
    int r = ask(repository, "config -z --show-origin --list", &all);
    if (r == 0) {
        r = ask(repository,
                "config -z --show-origin --type=path --get-regexp "
                "^(core\\.hookspath|include\\.path|includeif\\..*\\.path)$",
                &paths);
        r = r == 1 ? 0 : r; /* no such key */
    }
    if (r > 0)
        return error_set(repository->err, -EINVAL, "git cannot read its configuration in %s",
                         repository->directory);
    struct setting setting;
    for (struct slice rest = buffer_slice(&all); r == 0 && take_setting(&rest, &setting);)
        use_any_setting(repository, &setting);
    for (struct slice rest = buffer_slice(&paths); r == 0 && take_setting(&rest, &setting);)
        r = use_path_setting(repository, &setting);
    return r;
}

/* The policy closes a file, and not the copy of it among git's objects. */
static int warn_of_tracked_secrets(const struct repository *repository)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(KIB);
    buffer_append_string(&question, "-c core.fsmonitor=false ls-files -z --");
    for (const char *const *ending = secret_patterns; *ending; ending++)
        buffer_printf(&question, " *%s", &(*ending)[**ending == '/']);
    AUTO_BUFFER struct buffer names = buffer_with_limit(ANSWER_BYTES_MAX);
    int r = ask(repository, buffer_string(&question), &names);
    if (r < 0)
        return r;
    AUTO_STRINGS struct strings paths = { 0 };
    for (struct slice name, rest = buffer_slice(&names); slice_take_until(&rest, '\0', &name);) {
        AUTO_FREE char *path = path_join(repository->directory, (const char *)name.ptr);
        if (is_named_as_secret(repository->protection, path))
            strings_add(&paths, path);
    }
    if (paths.count == 0)
        return 0;
    AUTO_FREE char *others = string_format(" and %zu more like it", paths.count - 1);
    strings_add_owned(&repository->protection->warnings,
                      string_format("git tracks %s%s, so the agent can read what was committed",
                                    paths.items[0], paths.count > 1 ? others : ""));
    return 0;
}

static void add_git_directories(const struct repository *repository)
{
    struct protection *protection = repository->protection;
    const char *common = repository->common_directory;
    if (!path_is_within(repository->top, protection->project)) {
        strings_add_owned(&protection->warnings,
                          string_format("git is left out, because the repository starts above the "
                                        "project; run `box init` in %s to have it",
                                        repository->top));
        return;
    }
    /* Only the project's own .git is believed when it points outside. */
    if (text_equal(repository->top, protection->project) &&
        !path_is_within(common, protection->project))
        replace(&protection->outer_directory, common);
    const char *directories[] = { common, repository->git_directory };
    for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
        const char *outer = protection->outer_directory;
        if (is_writable(protection, directories[i]) ||
            (outer && text_equal(outer, directories[i]))) {
            add_once(&protection->directories, directories[i]);
            protection->has_repository = true;
        }
    }
}

int git_examine(struct protection *protection, const char *git, const char *directory,
                struct error *err)
{
    AUTO(repository_done)
    struct repository repository = {
        .protection = protection, .git = git, .directory = directory, .err = err
    };
    int r = ask_path(&repository, "rev-parse --show-toplevel", &repository.top);
    if (r == 0 && repository.top)
        r = ask_path(&repository, "rev-parse --git-dir", &repository.git_directory);
    if (r == 0 && repository.git_directory)
        r = ask_path(&repository, "rev-parse --git-common-dir", &repository.common_directory);
    if (r < 0)
        return r;
    if (!repository.common_directory) {
        if (has_entry(directory, ".git"))
            strings_add_owned(&protection->warnings,
                              string_format("git does not accept %s/.git, so it is read-only in "
                                            "the box; `git status` there says why",
                                            directory));
        return 0;
    }
    add_git_directories(&repository);
    char byte;
    AUTO_FREE char *entry = path_join(repository.top, ".git");
    if (readlink(entry, &byte, 1) > 0)
        free(close_route(protection, repository.top, ".git", &(int){ 0 }));
    r = close_hooks(&repository, repository.common_directory, "hooks");
    if (r == 0)
        r = read_settings(&repository);
    bool is_in_project = path_is_within(repository.top, protection->project);
    return r == 0 && is_in_project ? warn_of_tracked_secrets(&repository) : r;
}
