/* Walks the project once, for links that are named like secrets. */
#include "cli/init/survey.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

#include "cli/init/git.h"
#include "cli/init/host.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/repository.h"

enum {
    ENTRIES_MAX = 20000000,
};

/* What `is_env_file`, `is_key_file` and `is_public_file` of the standard library say, in the syntax
 * of gitignore(5): the last line that matches counts. */
/* clang-format off */
static const char *const secret_names[] = {
    "id_*", "!id_*.*", "id_*.bak", "id_*.old", ".env-*", ".env_*", "!id_*/", "!.env-*/", "!.env_*/",
    "*.env", "*.env~", ".env.*", "[#].env*#", "*.env.bak", "*.env.local", "..env*.sw*", ".envrc",
    ".envrc~", ".envrc.*", ".dev.vars", ".dev.vars~", ".dev.vars.*", ".flaskenv",
    "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", ".netrc", ".pypirc",
    ".git-credentials", ".pgpass", "credentials.json", ".credentials.json", "*.tfvars",
    "*.tfvars.json", "*.tfstate", "*.tfstate*.backup",
    "!*.example", "!*.sample", "!*.template", "!cacert.pem",
};
/* clang-format on */

void survey_append_secret_names(struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_LEN(secret_names); i++)
        buffer_printf(out, "%s\n", secret_names[i]);
}

static bool is_named_as_secret(const char *name)
{
    bool is_secret = false;
    for (size_t i = 0; i < ARRAY_LEN(secret_names); i++) {
        bool is_exception = secret_names[i][0] == '!';
        if (fnmatch(&secret_names[i][is_exception], name, 0) == 0)
            is_secret = !is_exception;
    }
    return is_secret;
}

/* A policy sees a path with its links resolved, so the name of a link protects nothing. */
static void note_link(struct protection *protection, const FTSENT *link)
{
    if (!is_named_as_secret(link->fts_name))
        return;
    AUTO_FREE char *target = realpath(link->fts_path, NULL);
    struct stat status;
    if (target && path_is_beneath(target, protection->project) && stat(target, &status) == 0 &&
        !S_ISDIR(status.st_mode) && !is_named_as_secret(path_last_name(target)))
        strings_add(&protection->secret_files, target);
}

static void walk_close(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static int walk_project(struct protection *protection, struct error *err)
{
    char *roots[] = { (char *)protection->project, NULL };
    AUTO(walk_close) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_system(err, -errno, "cannot list %s", protection->project);
    size_t count = 0;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (++count > ENTRIES_MAX)
            return error_set(err, -E2BIG, "%s holds more than %d files", protection->project,
                             ENTRIES_MAX);
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        bool is_git = text_equal(entry->fts_name, ".git");
        protection->has_repository |= is_git;
        if (is_git || text_equal(entry->fts_name, "node_modules"))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_SL)
            note_link(protection, entry);
    }
    return errno ? error_system(err, -errno, "cannot list %s", protection->project) : 0;
}

int protection_survey(struct protection *protection, struct error *err)
{
    /* Only the project's own .git is believed when it points outside, and only to a repository. */
    AUTO_FREE char *outer = repository_outer_directory(protection->project);
    if (outer && has_entry(outer, "HEAD") && has_entry(outer, "objects") &&
        has_entry(outer, "refs"))
        protection->outer_directory = take_ptr(&outer);
    int r = walk_project(protection, err);
    return r < 0 ? r : git_carry_settings(protection, err);
}

void protection_done(struct protection *protection)
{
    free(protection->outer_directory);
    strings_done(&protection->env);
    strings_done(&protection->files);
    strings_done(&protection->warnings);
    strings_done(&protection->secret_files);
}
