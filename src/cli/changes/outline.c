#include "cli/changes/outline.h"

#include <fnmatch.h>

#include "cli/changes/summed_trees.h"
#include "cli/log/listing.h"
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
