#include "examiner/named.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "examiner/git_change.h"
#include "examiner/words.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/repository.h"
#include "lib/sys/directory.h"

#define HOOK_NAMES                                                                            \
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit "              \
    "prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push " \
    "pre-receive update proc-receive post-receive post-update reference-transaction "         \
    "push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change"

enum {
    LINKS_MAX = 40,    /* in one path, as in the kernel */
    INCLUDES_MAX = 10, /* deep, as in git */
    SCRIPTS_MAX = 8,   /* that run each other in turn */
    SCRIPT_BYTES_MAX = 1 << 20,
};

/* Which of the files that a text names are taken. */
enum reading {
    READING_SETTING, /* all, and any path that is still missing */
    READING_HOOK,    /* all */
    READING_SCRIPT,  /* only programs: a long script names many files that it just works on */
};

static bool is_in_scope(const struct surveyor *surveyor, const char *path)
{
    const struct survey_scope *scope = surveyor->scope;
    return path_is_beneath(path, scope->root) ||
           (scope->outer && path_is_within(path, scope->outer));
}

void named_add(struct surveyor *surveyor, enum finding finding, enum role role, const char *path)
{
    AUTO_FREE char *record = string_format("%c%c%s", finding, '0' + role, path);
    if (string_set_add(&surveyor->found, record))
        buffer_append(surveyor->findings, record, strlen(record) + 1);
}

static char *follow(struct surveyor *surveyor, const char *base, const char *path, enum role role,
                    int *links)
{
    AUTO_STRINGS struct strings names = { 0 };
    strings_split(&names, path, '/');
    bool is_in_home = text_equal(names.items[0], "~");
    char *here = string_copy(is_in_home ? surveyor->scope->home : path[0] == '/' ? "/" : base);
    for (size_t i = is_in_home; i < names.count && --surveyor->steps_left > 0; i++) {
        const char *name = names.items[i];
        if (!*name || text_equal(name, "."))
            continue;
        AUTO_FREE char *parent = here;
        here = text_equal(name, "..") ? path_parent(parent) : path_join(parent, name);
        if (role && is_in_scope(surveyor, here))
            named_add(surveyor, FINDING_NAME, role, here);
        char text[PATH_MAX] = "./"; /* a link's `~` is a name like any other */
        if (readlink(here, &text[2], sizeof(text) - 3) > 0 && ++*links <= LINKS_MAX) {
            free(here);
            here = follow(surveyor, parent, text[2] == '/' ? &text[2] : text, role, links);
        }
    }
    return here;
}

char *named_add_route(struct surveyor *surveyor, const char *base, const char *path, enum role role)
{
    return follow(surveyor, base, path, role, &(int){ 0 });
}

char *named_add_tree(struct surveyor *surveyor, const char *base, const char *path, enum role role)
{
    char *end = named_add_route(surveyor, base, path, role);
    if (is_in_scope(surveyor, end))
        named_add(surveyor, FINDING_TREE, role, end);
    return end;
}

static void add_words(struct surveyor *surveyor, const struct strings *words, const char *directory,
                      enum reading reading, int depth);

static bool is_shell_script(const char *path, struct slice text)
{
    struct slice first;
    return text_matches("*.@(sh|bash|zsh)", path) ||
           (slice_skip_prefix(&text, "#!") && slice_take_until(&text, '\n', &first) &&
            memmem(first.ptr, first.len, "sh", 2));
}

/* `directory` is the one that the script was started from, which a link does not change. */
static void scan_script(struct surveyor *surveyor, const char *path, const char *directory,
                        enum reading reading, int depth)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(SCRIPT_BYTES_MAX);
    AUTO_FREE char *key = string_format("%d%s", reading, path);
    if (depth > SCRIPTS_MAX || !string_set_add(&surveyor->scanned, key) ||
        repository_read("/", path, &text) < 0 || strlen(buffer_string(&text)) < text.len ||
        (depth > 0 && !is_shell_script(path, buffer_slice(&text))))
        return;
    AUTO_STRINGS struct strings words = { 0 };
    words_of_script(buffer_slice(&text), &words);
    add_words(surveyor, &words, directory, reading, depth);
    AUTO_FREE char *own_directory = path_parent(path);
    if (!text_equal(own_directory, directory))
        add_words(surveyor, &words, own_directory, reading, depth);
}

static bool is_taken(const char *word, const char *end, enum reading reading)
{
    struct stat status;
    if (stat(end, &status) < 0)
        return word_names_script(word) ||
               (reading != READING_SCRIPT && fnmatch("./?*", word, 0) == 0) ||
               (reading == READING_SETTING && word[0] != '/' && strchr(word, '/'));
    bool is_program = (status.st_mode & S_IXUSR) || word_names_script(end);
    return S_ISREG(status.st_mode) &&
           (is_program ||
            (reading != READING_SCRIPT && !word_names_data(end) && !strstr(end, "/.git/")));
}

static void add_word(struct surveyor *surveyor, const char *base, const char *word,
                     enum reading reading, int depth)
{
    /* A hook may run all that is in a directory, by a wildcard or with run-parts. */
    AUTO_FREE char *stem = string_copy_n(word, strcspn(word, "*?"));
    AUTO_FREE char *end = named_add_route(surveyor, base, stem, ROLE_NONE);
    if (is_in_scope(surveyor, end) && !text_equal(end, base) && text_matches("*@(.d|hooks)", end) &&
        strchr(word, '/') && file_type(end) == S_IFDIR)
        free(named_add_tree(surveyor, base, stem, ROLE_HOOK));
    if (!text_equal(stem, word) || !is_taken(word, end, reading))
        return;
    free(named_add_route(surveyor, base, word, ROLE_HOOK));
    AUTO_FREE char *directory = path_parent(end);
    if (is_in_scope(surveyor, end))
        scan_script(surveyor, end, directory, READING_SCRIPT, depth + 1);
}

static bool runs_next_word(const char *word)
{
    return text_matches("@(.|source|source_env*|sh|bash|zsh|python?(3)|node|perl|ruby)", word);
}

/* What looks absolute may have followed a variable, for the work tree or the script's directory. */
static void add_words(struct surveyor *surveyor, const struct strings *words, const char *directory,
                      enum reading reading, int depth)
{
    for (size_t i = 0; i < words->count && surveyor->steps_left > 0; i++) {
        const char *word = words->items[i];
        enum reading own = i > 0 && runs_next_word(words->items[i - 1]) ? READING_SETTING : reading;
        add_word(surveyor, surveyor->top, word, own, depth);
        if (word[0] != '/')
            continue;
        const char *bases[] = { surveyor->top, directory, surveyor->scope->home };
        for (size_t j = 0; j < ARRAY_LEN(bases); j++) {
            AUTO_FREE char *path = string_format("%s%s", bases[j], word);
            add_word(surveyor, "/", path, own, depth);
        }
    }
}

static void add_hook(struct surveyor *surveyor, const char *hooks, const char *name)
{
    AUTO_FREE char *script = named_add_route(surveyor, hooks, name, ROLE_HOOK);
    scan_script(surveyor, script, hooks, READING_HOOK, 0);
}

void named_by_hooks(struct surveyor *surveyor, const char *base, const char *path)
{
    AUTO_FREE char *hooks = named_add_route(surveyor, base, path, ROLE_HOOK);
    if (path_is_within(surveyor->top, hooks)) {
        AUTO_STRINGS struct strings names = { 0 };
        strings_split(&names, HOOK_NAMES, ' ');
        for (size_t i = 0; i < names.count; i++)
            add_hook(surveyor, hooks, names.items[i]);
        return;
    }
    free(named_add_tree(surveyor, base, path, ROLE_HOOK));
    AUTO_DIRECTORY DIR *directory = opendir(hooks);
    for (const struct dirent *entry; (entry = directory_next(directory));)
        if (entry->d_name[0] != '.' && fnmatch("*.sample", entry->d_name, 0) != 0)
            add_hook(surveyor, hooks, entry->d_name);
    /* Husky's hooks, in .husky/_, each run the script of the same name one level up. */
    if (text_equal(path_last_name(hooks), "_"))
        named_by_hooks(surveyor, hooks, "..");
}

void named_by_settings(struct surveyor *surveyor, const char *base, const char *path)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(SCRIPT_BYTES_MAX);
    if (repository_read(base, path, &text) < 0)
        return;
    AUTO_STRINGS struct strings words = { 0 };
    (text_starts_with(path, ".envrc") ? words_of_script : words_of_settings)(buffer_slice(&text),
                                                                             &words);
    add_words(surveyor, &words, base, READING_SCRIPT, 0);
}

/* A file that is included counts even while it is missing, or its condition is false. */
static void read_git_config(struct surveyor *surveyor, const char *base, const char *path,
                            int depth)
{
    static const char *const includes[] = { "include.path", "includeif.*.path", NULL };
    static const char *const hook_paths[] = { "core.hookspath", NULL };
    static const char *const templates[] = { "init.templatedir", NULL };
    static const char *const refs[] = { "remote.*.url", "remote.*.push", "submodule.*.url",
                                        "core.worktree", NULL };
    AUTO_FREE char *file = named_add_route(surveyor, base, path, ROLE_GIT_SETTINGS);
    AUTO_BUFFER struct buffer text = buffer_with_limit(GIT_CONFIG_BYTES_MAX);
    int r = depth > INCLUDES_MAX || surveyor->steps_left <= 0 ? -ELOOP
                                                              : repository_read("/", file, &text);
    if (r == -EFBIG)
        surveyor->steps_left = 0;
    AUTO_FREE char *beside = string_format("%.*s.", (int)(path_last_name(path) - path), path);
    AUTO_FREE char *directory = named_add_route(surveyor, base, beside, ROLE_NONE);
    AUTO_GIT_CONFIG struct git_config_reader reader = git_config_read(buffer_slice(&text));
    while (git_config_next(&reader)) {
        const char *value = buffer_string(&reader.value);
        AUTO_STRINGS struct strings words = { 0 };
        if (!*value || git_setting_is_inert(&reader) || git_config_sets(&reader, refs))
            continue;
        if (git_config_sets(&reader, includes)) {
            read_git_config(surveyor, directory, value, depth + 1);
        } else if (git_config_sets(&reader, hook_paths)) {
            named_by_hooks(surveyor, surveyor->top, value);
        } else if (git_config_sets(&reader, templates)) {
            free(named_add_tree(surveyor, surveyor->top, value, ROLE_HOOK));
        } else {
            words_of_script(slice_of_string(value), &words);
            /* Some values are one path, spaces and all. */
            if (strchr(value, ' '))
                add_word(surveyor, surveyor->top, value, READING_SCRIPT, 0);
            add_words(surveyor, &words, surveyor->top, READING_SETTING, 0);
        }
    }
}

void named_by_git_config(struct surveyor *surveyor, const char *base, const char *path)
{
    read_git_config(surveyor, base, path, 0);
}
