#include "cli/changes/repositories.h"

#include <fts.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"

#define PACKED_REFS_BYTES_MAX (1024 * MIB)

/* The outermost git directory that holds `path` or is it, or NULL. */
static char *git_folder_of(const struct past_run *run, const char *path)
{
    if (path[0] == '/')
        return string_copy(run->repository);
    for (const char *name = path;; name++) {
        const char *end = strchrnul(name, '/');
        if (slice_is(slice_of(name, (size_t)(end - name)), ".git"))
            return string_copy_n(path, (size_t)(end - path));
        if (!*(name = end))
            return NULL;
    }
}

/* Also a submodule's, or one of Git LFS. */
static bool is_object(const char *path, const char *git_folder)
{
    const char *rest = strstr(&path[strlen(git_folder)], "/objects/");
    return rest && !text_starts_with(rest, "/objects/info");
}

static bool is_since_start(const struct past_run *run, struct timespec time)
{
    return !time_is_before(time, run->start_ns);
}

/* Whether a file that was written since the run began will outlast the undo. */
static bool keeps_later_file(const struct past_run *run, const char *git_folder, bool is_forced)
{
    AUTO_FREE char *root = entry_path_absolute(run->workspace, git_folder);
    FTS *walk = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool keeps = !walk;
    for (FTSENT *found; !keeps && (found = fts_read(walk));) {
        const char *path = &found->fts_path[strlen(root) - strlen(git_folder)];
        if (is_object(path, git_folder)) {
            fts_set(walk, found, FTS_SKIP);
        } else if (found->fts_info == FTS_F && is_since_start(run, found->fts_statp->st_mtim)) {
            const struct past_path *entry = past_run_find(run, path);
            keeps = !entry || !is_changed(entry) || (entry->is_newer && !is_forced);
        }
    }
    if (walk)
        fts_close(walk);
    return keeps;
}

/* Adds the names in the `packed-refs` at `path`, if that was written outside the run. */
static void list_later_packed(const struct survey *survey, const char *path,
                              struct string_set *refs)
{
    const struct past_path *entry = past_run_find(&survey->run, path);
    struct file_state state;
    AUTO_CLOSE int file = file_state_find(survey->workspace, path, &state);
    if (file < 0 || !(entry ? entry->is_newer : is_since_start(&survey->run, state.modified)))
        return;
    AUTO_CLOSE int fd = file_reopen_to_read(file);
    AUTO_BUFFER struct buffer text = buffer_with_limit(PACKED_REFS_BYTES_MAX);
    if (fd < 0 || file_read_all(fd, &text) < 0)
        return;
    for (struct slice rest = buffer_slice(&text), line; slice_take_until(&rest, '\n', &line);) {
        slice_take_field(&line, ' ');
        AUTO_FREE char *name = string_copy_n((const char *)line.ptr, line.len);
        string_set_add(refs, name);
    }
}

/* A branch that was packed after the run has no file of its own, just as the run may have left it.
 * Its old file would hide the packed value, and so the commits that were made since. */
static void mark_packed_refs(const struct survey *survey, const char *git_folder,
                             struct past_path *first, const struct past_path *end)
{
    AUTO_FREE char *listed = string_copy("");
    AUTO(string_set_done) struct string_set refs = { 0 };
    for (struct past_path *entry = first; entry < end; entry++) {
        const char *name = strstr(&entry->path[strlen(git_folder)], "/refs/");
        if (!name || entry->now.mode)
            continue;
        AUTO_FREE char *path =
            string_format("%.*s/packed-refs", (int)(name - entry->path), entry->path);
        if (!text_equal(path, listed)) {
            string_set_done(&refs);
            list_later_packed(survey, path, &refs);
            string_replace(&listed, take_ptr(&path));
        }
        entry->is_newer |= string_set_has(&refs, &name[1]);
    }
}

static void spare(const struct past_run *run, const char *git_folder, struct past_path *first,
                  const struct past_path *end, bool is_forced)
{
    /* The objects of a repository that the run made are of no use without the rest. */
    bool is_new = text_equal(first->path, git_folder) && !first->before.mode;
    bool has_objects = false, restores_later_file = false;
    for (const struct past_path *entry = first; entry < end; entry++) {
        if (is_object(entry->path, git_folder))
            has_objects |= is_changed(entry) && !entry->before.mode;
        else
            restores_later_file |=
                S_ISREG(entry->before.mode) && is_since_start(run, entry->before.modified);
    }
    if (!has_objects || !(restores_later_file || keeps_later_file(run, git_folder, is_forced)))
        return;
    for (struct past_path *entry = first; entry < end; entry++)
        if (!entry->before.mode && (is_new || is_object(entry->path, git_folder)))
            entry->is_chosen = false;
    log_notice("%s has been used outside the run, so %s", git_folder,
               is_new ? "it stays" : "the objects that the run added to it stay");
}

void repositories_spare_objects(struct survey *survey, bool is_forced)
{
    const struct past_run *run = &survey->run;
    for (size_t i = 0; i < run->path_count;) {
        struct past_path *first = &run->paths[i++];
        AUTO_FREE char *git_folder = git_folder_of(run, first->path);
        while (git_folder && i < run->path_count && path_is_within(run->paths[i].path, git_folder))
            i++;
        if (!git_folder)
            continue;
        mark_packed_refs(survey, git_folder, first, &run->paths[i]);
        spare(run, git_folder, first, &run->paths[i], is_forced);
    }
}
