/* Walks the project once, for its repositories and for links that are named like secrets. */
#include "cli/init/survey.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

#include "cli/init/git.h"
#include "cli/init/host.h"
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

bool is_named_as_secret(const struct protection *protection, const char *path)
{
    if (!path_is_beneath(path, protection->project))
        return false;
    const char *inner = &path[strlen(protection->project)];
    return matches_any(secret_patterns, inner) && !matches_any(public_patterns, inner);
}

/* A policy sees a path with its links resolved, so the name of a link protects nothing. */
static void note_link(struct protection *protection, const FTSENT *link)
{
    if (!is_named_as_secret(protection, link->fts_path))
        return;
    AUTO_FREE char *target = realpath(link->fts_path, NULL);
    struct stat status;
    if (target && path_is_beneath(target, protection->project) && stat(target, &status) == 0 &&
        !S_ISDIR(status.st_mode) && !is_named_as_secret(protection, target))
        strings_add(&protection->secret_files, target);
}

static void walk_close(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static int walk_project(struct protection *protection, struct strings *work_trees,
                        struct error *err)
{
    char *roots[] = { (char *)protection->project, NULL };
    AUTO(walk_close) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_system(err, -errno, "cannot list %s", protection->project);
    size_t count = 0;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (++count > ENTRIES_MAX || work_trees->count > WORK_TREES_MAX)
            return error_set(err, -E2BIG, "%s holds more than %d files or %d repositories",
                             protection->project, ENTRIES_MAX, WORK_TREES_MAX);
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        bool is_git = text_equal(entry->fts_name, ".git");
        if (is_git && entry->fts_level > 1)
            strings_add_owned(work_trees, path_parent(entry->fts_path));
        if (is_git || text_equal(entry->fts_name, "node_modules"))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_SL)
            note_link(protection, entry);
    }
    return errno ? error_system(err, -errno, "cannot list %s", protection->project) : 0;
}

static void append_ignore_lines(struct buffer *out, const char *sign, const char *const *endings)
{
    for (; *endings; endings++)
        buffer_printf(out, "%s%s%s\n", sign, **endings == '/' ? "**" : "*", *endings);
}

/* `git add -A` gives up at the first file that it cannot read. */
static char *ignore_secrets(void)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
    buffer_append_string(&text, "# The files that the policy closes.\n");
    append_ignore_lines(&text, "", secret_patterns);
    append_ignore_lines(&text, "!", public_patterns);
    return buffer_take_string(&text);
}

static void prepare_git(struct protection *protection)
{
    struct strings *env = &protection->env;
    AUTO_FREE char *ignored = ignore_secrets();
    strings_assign(&protection->files, ".config/git/ignore", ignored);
    /* Checking out a remote branch would stop halfway, at recording its upstream in the read-only
     * configuration. Maintenance in the background would be killed when its command ends. */
    strings_assign(env, "GIT_CONFIG_COUNT", "2");
    strings_assign(env, "GIT_CONFIG_KEY_0", "branch.autoSetupMerge");
    strings_assign(env, "GIT_CONFIG_VALUE_0", "false");
    strings_assign(env, "GIT_CONFIG_KEY_1", "maintenance.auto");
    strings_assign(env, "GIT_CONFIG_VALUE_1", "false");
    /* The operator's own git configuration stays outside, since it can hold credentials. */
    if (protection->user_name) {
        strings_assign(env, "GIT_AUTHOR_NAME", protection->user_name);
        strings_assign(env, "GIT_COMMITTER_NAME", protection->user_name);
    }
    if (protection->user_email) {
        strings_assign(env, "GIT_AUTHOR_EMAIL", protection->user_email);
        strings_assign(env, "GIT_COMMITTER_EMAIL", protection->user_email);
    }
}

int protection_survey(struct protection *protection, struct error *err)
{
    AUTO_STRINGS struct strings work_trees = { 0 };
    strings_add(&work_trees, protection->project);
    int r = walk_project(protection, &work_trees, err);
    /* The project's own git would run outside any box. */
    AUTO_FREE char *git = find_program("git", protection->project);
    for (size_t i = 0; r == 0 && git && i < work_trees.count; i++)
        r = git_examine(protection, git, work_trees.items[i], err);
    prepare_git(protection);
    return r;
}

void protection_done(struct protection *protection)
{
    free(protection->outer_directory);
    free(protection->user_name);
    free(protection->user_email);
    struct strings *lists[] = { &protection->env,         &protection->files,
                                &protection->warnings,    &protection->secret_files,
                                &protection->directories, &protection->closed_trees,
                                &protection->closed_names };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_done(lists[i]);
}
