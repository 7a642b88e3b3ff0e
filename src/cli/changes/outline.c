#include "cli/changes/outline.h"

#include <fnmatch.h>

#include "cli/changes/old_content.h"
#include "cli/log/listing.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define RUN_OUTSIDE_FOLDERS "@(.github|.circleci|.ci|.buildkite|.husky|.vscode|.devcontainer)"

/* Each is matched against the end of a path, from the start of a name. */
static const char *const run_outside[] = {
    /* Builds and tasks. */
    "?(GNU)[Mm]akefile?(.*)",
    "*.@(mk|cmake|sh|nix|gradle|gradle.kts|bzl|gemspec)",
    "@(CMakeLists.txt|meson.build|configure|configure.ac|build.rs|BUILD|BUILD.bazel|gradlew|mvnw)",
    "@([Jj]ustfile|Rakefile|Taskfile.y?(a)ml|Vagrantfile|tox.ini|noxfile.py|conftest.py)",
    "@(Dockerfile|Containerfile)*",
    "?(docker-)compose*.y?(a)ml",
    "*.config.?([cm])[jt]s",
    /* Package manifests, which can hold or fetch scripts. */
    "@(package.json|Cargo.toml|pyproject.toml|setup.py|setup.cfg|pom.xml|Gemfile|composer.json)",
    "@(.npmrc|.yarnrc*|.pnpmfile.cjs|requirements*.txt|.cargo/config*)",
    /* Continuous integration, hooks and editors. */
    (RUN_OUTSIDE_FOLDERS "/*"),
    ".git/hooks/*",
    "@(.gitlab-ci.yml|.travis.yml|azure-pipelines.yml|Jenkinsfile|.pre-commit-config.yaml|.envrc)",
};

static bool is_program(mode_t mode)
{
    return S_ISREG(mode) && (mode & S_IXUSR);
}

static bool runs_outside(const struct past_path *entry)
{
    const char *path = entry->path;
    if (is_program(entry->before.mode) || is_program(entry->now.mode))
        return true;
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
        for (size_t i = 0; i < ARRAY_LEN(run_outside); i++)
            if (fnmatch(run_outside[i], tail, FNM_EXTMATCH | FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return true;
    return false;
}

#define IGNORE_FILE_BYTES_MAX MIB

/* One of the directories above the latest path. */
struct ignore_level {
    size_t len; /* of its path with a final slash; 0 for the workspace */
    struct strings patterns;
};

/* The trees whose changes are summed up in a line each: .git, those that can be rebuilt, and those
 * that git ignored before the run, so that a run cannot hide a change by ignoring it.
 * Zeroed but for `survey`, it is ready. */
struct summed_trees {
    const struct survey *survey;
    const char *path;
    struct ignore_level *levels;
    size_t depth;
};

static int open_as_it_was(const struct survey *survey, const char *path)
{
    const struct past_path *entry = past_run_find(&survey->run, path);
    if (entry)
        return S_ISREG(entry->before.mode) ? old_content_open(survey, entry) : -ENOENT;
    struct file_state state;
    AUTO_CLOSE int fd = file_state_find(survey->workspace, path, &state);
    return S_ISREG(state.mode) ? file_reopen_to_read(fd) : -ENOENT;
}

static void add_patterns(const struct survey *survey, const char *path, struct strings *patterns)
{
    AUTO_CLOSE int fd = open_as_it_was(survey, path);
    AUTO_BUFFER struct buffer text = buffer_with_limit(IGNORE_FILE_BYTES_MAX);
    if (fd < 0 || file_read_all(fd, &text) < 0)
        return;
    struct slice rest = buffer_slice(&text);
    slice_skip_prefix(&rest, "\xef\xbb\xbf");
    while (rest.len > 0) {
        struct slice line = slice_trim(slice_take_field(&rest, '\n'));
        if (line.len > 0 && line.ptr[0] != '#')
            strings_add_owned(patterns, string_copy_n((const char *)line.ptr,
                                                      line.len - (line.ptr[line.len - 1] == '/')));
    }
}

/* As gitignore(5) says. `directory` is relative to the pattern's file. */
static bool matches(const char *pattern, const char *directory)
{
    if (!strchr(pattern, '/'))
        return fnmatch(pattern, path_last_name(directory), 0) == 0;
    if (text_starts_with(pattern, "**/") && fnmatch(&pattern[3], directory, FNM_PATHNAME) == 0)
        return true;
    return fnmatch(pattern + (*pattern == '/'), directory,
                   strstr(pattern, "**") ? 0 : FNM_PATHNAME) == 0;
}

static bool is_ignored(const struct summed_trees *trees, const char *directory)
{
    for (size_t i = trees->depth; i-- > 0;) {
        const struct ignore_level *level = &trees->levels[i];
        for (size_t j = level->patterns.count; j-- > 0;) {
            const char *pattern = level->patterns.items[j];
            if (matches(pattern + (*pattern == '!'), &directory[level->len]))
                return *pattern != '!';
        }
    }
    return false;
}

static bool is_summed(const struct summed_trees *trees, const char *directory)
{
    const struct survey *survey = trees->survey;
    for (size_t i = 0; i < survey->chosen.count; i++)
        if (path_is_within(survey->chosen.items[i], directory))
            return false;
    if (directory[0] == '/' || !directory[0])
        return text_equal(directory, survey->run.repository);
    return text_equal(path_last_name(directory), ".git") ||
           is_rebuildable_tree(survey->workspace, directory, strlen(directory)) ||
           is_ignored(trees, directory);
}

static void enter(struct summed_trees *trees, size_t len)
{
    struct ignore_level *level = ARRAY_APPEND(trees->levels, trees->depth);
    level->len = len;
    if (len == 0)
        add_patterns(trees->survey, ".git/info/exclude", &level->patterns);
    AUTO_FREE char *file = string_format("%.*s.gitignore", (int)len, trees->path);
    add_patterns(trees->survey, file, &level->patterns);
}

/* The length of the path of the tree that holds `path`, or 0. It is quickest in sorted order. */
static size_t summed_trees_find(struct summed_trees *trees, const char *path)
{
    while (trees->depth > 0 && strncmp(trees->path, path, trees->levels[trees->depth - 1].len) != 0)
        strings_done(&trees->levels[--trees->depth].patterns);
    trees->path = path;
    if (trees->depth == 0)
        enter(trees, 0);
    for (const char *slash; (slash = strchr(&path[trees->levels[trees->depth - 1].len], '/'));) {
        size_t len = (size_t)(slash - path);
        AUTO_FREE char *directory = string_copy_n(path, len);
        if (is_summed(trees, directory))
            return len;
        enter(trees, len + 1);
    }
    return 0;
}

static void summed_trees_done(struct summed_trees *trees)
{
    while (trees->depth > 0)
        strings_done(&trees->levels[--trees->depth].patterns);
    free(trees->levels);
}

/* An editor's folder is often ignored, and what it holds runs all the same. */
static size_t find_tree(struct summed_trees *trees, const char *path)
{
    size_t len = summed_trees_find(trees, path);
    AUTO_FREE char *tree = string_copy_n(path, len);
    return text_matches(RUN_OUTSIDE_FOLDERS, path_last_name(tree)) ? 0 : len;
}

static bool continues_tree(const struct outline_item *item, const char *path)
{
    return item && item->rank == RANK_TREE &&
           strncmp(item->entry->path, path, item->tree_len + 1) == 0;
}

static bool holds_change(const struct past_run *run, size_t index)
{
    const char *folder = run->paths[index].path;
    while (++index < run->path_count && path_is_within(run->paths[index].path, folder))
        if (is_changed(&run->paths[index]))
            return true;
    return false;
}

static int compare_items(const void *a, const void *b)
{
    const struct outline_item *x = a, *y = b;
    return x->rank != y->rank ? (int)x->rank - (int)y->rank
                              : (x->entry > y->entry) - (x->entry < y->entry);
}

struct outline outline_make(const struct survey *survey, outline_filter *wants)
{
    struct outline outline = { 0 };
    AUTO(summed_trees_done) struct summed_trees trees = { .survey = survey };
    struct outline_item *item = NULL;
    for (size_t i = 0; i < survey->run.path_count; i++) {
        const struct past_path *entry = &survey->run.paths[i];
        if (!is_changed(entry) || !wants(entry) ||
            (is_folder_made_or_removed(entry) && holds_change(&survey->run, i)))
            continue;
        if (!continues_tree(item, entry->path)) {
            size_t len = find_tree(&trees, entry->path);
            item = ARRAY_APPEND(outline.items, outline.count);
            *item = (struct outline_item){ .rank = len                   ? RANK_TREE
                                                   : runs_outside(entry) ? RANK_RUNS_OUTSIDE
                                                                         : RANK_FILE,
                                           .entry = entry,
                                           .tree_len = len };
        }
        /* Where a file and a folder take each other's place, the file is what counts. */
        mode_t before = entry->before.mode, now = entry->now.mode;
        ++*(!before || (S_ISDIR(before) && is_file(now)) ? &item->added
            : !now || (S_ISDIR(now) && is_file(before))  ? &item->deleted
                                                         : &item->modified);
    }
    if (outline.count > 0)
        qsort(outline.items, outline.count, sizeof(*outline.items), compare_items);
    return outline;
}

void outline_done(struct outline *outline)
{
    free(outline->items);
}

size_t outline_append_name(struct buffer *line, const struct outline_item *item)
{
    AUTO_FREE char *name = item->rank == RANK_TREE
                               ? string_copy_n(item->entry->path, item->tree_len + 1)
                               : string_format("%s%s", item->entry->path,
                                               is_folder_made_or_removed(item->entry) ? "/" : "");
    return listing_append_cell(line, name);
}
