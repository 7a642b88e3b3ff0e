/* Walks the project once, for links that are named like secrets. */
#include <fts.h>
#include <sys/stat.h>

#include "cli/init/git.h"
#include "cli/init/protection.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/repository.h"
#include "lib/git/secret_names.h"

enum {
    ENTRIES_MAX = 20000000,
};

/* A policy sees a path with its links resolved, so the name of a link protects nothing. */
static void note_link(struct protection *protection, const FTSENT *link)
{
    if (!secret_names_match(link->fts_name))
        return;
    AUTO_FREE char *target = realpath(link->fts_path, NULL);
    struct stat status;
    if (target && path_is_beneath(target, protection->project) && stat(target, &status) == 0 &&
        !S_ISDIR(status.st_mode) && !secret_names_match(path_last_name(target)))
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
    if (outer && path_exists_in(outer, "HEAD") && path_exists_in(outer, "objects") &&
        path_exists_in(outer, "refs"))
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
