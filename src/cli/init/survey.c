/* Walks the project once, for its repositories and for links that are named like secrets. */
#include "cli/init/survey.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

#include "cli/init/git.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    ENTRIES_MAX = 20000000,
    WORK_TREES_MAX = 2000,
};

const char *const secret_patterns[] = {
    ".env", "/.env.*", "/.envrc", "/.netrc",   "/.pypirc",    "/.git-credentials",
    ".pem", ".key",    ".p12",    ".pfx",      ".jks",        ".keystore",
    ".ppk", "/id_rsa", "/id_dsa", "/id_ecdsa", "/id_ed25519", NULL,
};
const char *const public_patterns[] = {
    "/.env.example",    "/.env.sample", "/.env.template", "/cacert.pem", "/node_modules/*",
    "/site-packages/*", NULL,
};

static bool matches_any(const char *const *endings, const char *path)
{
    for (; *endings; endings++) {
        AUTO_FREE char *pattern = string_format("*%s", *endings);
        if (fnmatch(pattern, path, 0) == 0)
            return true;
    }
    return false;
}

bool is_named_as_secret(const struct plan *plan, const char *path)
{
    if (!path_is_beneath(path, plan->project))
        return false;
    const char *inner = &path[strlen(plan->project)];
    return matches_any(secret_patterns, inner) && !matches_any(public_patterns, inner);
}

/* A policy sees a path with its links resolved, so the name of a link protects nothing. */
static void note_link(struct plan *plan, const FTSENT *link)
{
    if (!is_named_as_secret(plan, link->fts_path))
        return;
    AUTO_FREE char *target = realpath(link->fts_path, NULL);
    struct stat status;
    if (target && path_is_beneath(target, plan->project) && stat(target, &status) == 0 &&
        !S_ISDIR(status.st_mode) && !is_named_as_secret(plan, target))
        strings_add(&plan->secret_files, target);
}

static void walk_close(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static int walk_project(struct plan *plan, struct strings *work_trees, struct error *err)
{
    char *roots[] = { plan->project, NULL };
    AUTO(walk_close) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_system(err, -errno, "cannot list %s", plan->project);
    size_t count = 0;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (++count > ENTRIES_MAX || work_trees->count > WORK_TREES_MAX)
            return error_set(err, -E2BIG, "%s holds more than %d files or %d repositories",
                             plan->project, ENTRIES_MAX, WORK_TREES_MAX);
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        bool is_git = text_equal(entry->fts_name, ".git");
        if (is_git && entry->fts_level > 1)
            strings_add_owned(work_trees, path_parent(entry->fts_path));
        if (is_git || text_equal(entry->fts_name, "node_modules"))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_SL)
            note_link(plan, entry);
    }
    return errno ? error_system(err, -errno, "cannot list %s", plan->project) : 0;
}

int plan_survey(struct plan *plan, struct error *err)
{
    AUTO_STRINGS struct strings work_trees = { 0 };
    strings_add(&work_trees, plan->project);
    int r = walk_project(plan, &work_trees, err);
    /* The project's own git would run outside any box. */
    AUTO_FREE char *git = find_program("git", plan->project);
    for (size_t i = 0; r == 0 && git && i < work_trees.count; i++)
        r = git_examine(plan, git, work_trees.items[i], err);
    return r;
}
