#include "cli/changes/outline.h"

#include <fnmatch.h>

#include "cli/changes/summed_trees.h"
#include "cli/log/listing.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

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

static bool runs_outside(const char *path)
{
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
    return fnmatch(RUN_OUTSIDE_FOLDERS, path_last_name(tree), FNM_EXTMATCH) == 0 ? 0 : len;
}

static bool continues_tree(const struct outline_item *item, const char *path)
{
    return item && item->rank == RANK_TREE &&
           strncmp(item->entry->path, path, item->tree_len + 1) == 0;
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
        bool was_file = is_file(entry->before.mode), is_now_file = is_file(entry->now.mode);
        if (S_ISDIR(entry->before.mode) && S_ISDIR(entry->now.mode))
            was_file = is_now_file = true;
        if (!is_changed(entry) || (!was_file && !is_now_file) || !wants(entry))
            continue;
        if (!continues_tree(item, entry->path)) {
            size_t len = find_tree(&trees, entry->path);
            item = ARRAY_APPEND(outline.items, outline.count);
            *item = (struct outline_item){ .rank = len                         ? RANK_TREE
                                                   : runs_outside(entry->path) ? RANK_RUNS_OUTSIDE
                                                                               : RANK_FILE,
                                           .entry = entry,
                                           .tree_len = len };
        }
        ++*(!was_file ? &item->added : is_now_file ? &item->modified : &item->deleted);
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
    AUTO_FREE char *name =
        string_copy_n(item->entry->path, item->rank == RANK_TREE ? item->tree_len + 1 : SIZE_MAX);
    return listing_append_cell(line, name);
}
