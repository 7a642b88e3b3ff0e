#include "cli/changes/survey.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <locale.h>
#include <search.h>

#include "cli/changes/old_content.h"
#include "cli/choice.h"
#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/journal/extended.h"

static bool is_covered(const struct past_run *run, const char *path)
{
    return path_is_within(path, run->workspace) ||
           (run->repository && path_is_within(path, run->repository));
}

/* Only the links on the way to the workspace are followed. Within it, the path may be gone, or lead
 * through a link that the run made. */
static char *make_absolute(const struct past_run *run, const char *typed)
{
    AUTO_FREE char *directory = typed[0] == '/' ? NULL : getcwd(NULL, 0);
    char *path = string_copy(directory ?: "/");
    AUTO_STRINGS struct strings names = { 0 };
    strings_split(&names, typed, '/');
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!*name || text_equal(name, "."))
            continue;
        string_replace(&path, text_equal(name, "..") ? path_parent(path) : path_join(path, name));
        if (!is_covered(run, path))
            string_replace(&path, path_resolve_existing(path));
    }
    return path;
}

static int choose(struct survey *survey, const char *typed, struct error *err)
{
    const struct past_run *run = &survey->run;
    AUTO_FREE char *path = make_absolute(run, typed);
    bool is_inside = path_is_within(path, run->workspace);
    if (!is_covered(run, path))
        return error_set(err, -EINVAL, "%s is outside the workspace, %s", typed, run->workspace);
    const char *rest = &path[is_inside ? strlen(run->workspace) : 0];
    rest = !is_inside ? path : !*rest ? "." : rest + (*rest == '/');
    strings_add(&survey->chosen, rest);
    bool is_found = false;
    for (size_t i = 0; i < run->path_count; i++)
        if (text_equal(rest, ".") || path_is_within(run->paths[i].path, rest))
            is_found = run->paths[i].is_chosen = true;
    if (is_found)
        return 0;
    /* Other verbs take the agent's name in this place. */
    bool may_be_agent = !strpbrk(typed, "./") && !path_exists_in(".", typed);
    return error_set(err, -ENOENT, "run %" PRId64 " did not change %s%s", run->number, typed,
                     may_be_agent ? "; to choose a box, use --agent" : "");
}

/* A path cannot come back without the directories above it. */
static void choose_parents(const struct past_run *run)
{
    for (size_t i = run->path_count; i-- > 0;) {
        const struct past_path *entry = &run->paths[i];
        const char *slash = strrchr(entry->path, '/');
        if (!slash || !entry->is_chosen || !entry->before.mode)
            continue;
        AUTO_FREE char *path = string_copy_n(entry->path, (size_t)(slash - entry->path));
        struct past_path *parent = past_run_find(run, path);
        if (parent && !S_ISDIR(parent->now.mode))
            parent->is_chosen = true;
    }
}

static void add_later_run(struct survey *survey, int64_t number)
{
    struct error ignored;
    AUTO(past_run_done) struct past_run head = { 0 };
    if (past_run_read(&survey->shelf, number, PAST_RUN_HEAD, &head, &ignored) < 0)
        return;
    *ARRAY_APPEND(survey->folders, survey->folder_count) =
        (struct content_folder){ run_folder_open(survey->shelf.folder, number),
                                 head.undone_run != 0 };
    bool is_related =
        head.undone_run == survey->run.number || (head.undone_run && !survey->run.has_ended);
    for (size_t i = 0; i < survey->undo_count; i++)
        is_related |= head.undone_run == survey->undos[i].number;
    if (!is_related)
        return;
    struct past_run *undo = ARRAY_APPEND(survey->undos, survey->undo_count);
    if (past_run_read(&survey->shelf, number, PAST_RUN_WHOLE, undo, &ignored) < 0)
        undo->path_count = 0;
}

int survey_open(struct survey *survey, struct verb_call *call, const char *run_word,
                struct error *err)
{
    /* For the widths of characters. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct past_run *run = &survey->run;
    const struct strings *paths = &call->words;
    int r = choice_load_box(call, config_load, err);
    survey->config = call->config;
    if (r < 0 || (r = shelf_open(survey->config, &survey->shelf, err)) < 0 ||
        (r = past_run_choose(&survey->shelf, run_word, PAST_RUN_WHOLE, run, err)) < 0)
        return r;
    survey->workspace =
        file_open(AT_FDCWD, run->workspace, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (survey->workspace < 0)
        return error_system(err, survey->workspace, "cannot open %s", run->workspace);
    for (size_t i = 0; i < survey->shelf.runs.count; i++)
        if (survey->shelf.runs.numbers[i] >= run->number)
            add_later_run(survey, survey->shelf.runs.numbers[i]);
    for (size_t i = 0; i < run->path_count; i++)
        run->paths[i].is_chosen = paths->count == 0;
    for (size_t i = 0; r == 0 && i < paths->count; i++)
        r = choose(survey, paths->items[i], err);
    return r;
}

void survey_done(struct survey *survey)
{
    tdestroy(survey->live, memory_leave);
    for (size_t i = 0; i < survey->undo_count; i++)
        past_run_done(&survey->undos[i]);
    for (size_t i = 0; i < survey->folder_count; i++)
        fd_close(&survey->folders[i].fd);
    free(survey->undos);
    free(survey->folders);
    strings_done(&survey->chosen);
    fd_close(&survey->workspace);
    past_run_done(&survey->run);
    shelf_done(&survey->shelf);
}

static int compare_live(const void *a, const void *b)
{
    return file_state_compare(&((const struct past_path *)a)->now,
                              &((const struct past_path *)b)->now);
}

struct past_path *survey_find_live(const struct survey *survey, const struct file_state *file)
{
    void *node = tfind(&(struct past_path){ .now = *file }, &survey->live, compare_live);
    return node ? *(struct past_path **)node : NULL;
}

/* An undo that was cut off may have left a path half done. Where the run's end is not known, a
 * file's ctime dates it, but any other undo renews that and puts only the mtime back. */
static bool is_newer(const struct survey *survey, const struct past_path *entry)
{
    bool may_be_put_back =
        !entry->has_after && time_is_before(entry->now.modified, survey->run.end.time_ns);
    for (size_t i = 0; i < survey->undo_count; i++) {
        const struct past_run *undo = &survey->undos[i];
        const struct past_path *undone = past_run_find(undo, entry->path);
        if (undone && (undo->undone_run == survey->run.number || may_be_put_back) &&
            past_run_left(undo, undone, &entry->now))
            return false;
    }
    return !past_run_left(&survey->run, entry, &entry->now);
}

static bool content_differs(const struct survey *survey, const struct past_path *entry)
{
    const struct file_state *before = &entry->before, *now = &entry->now;
    if ((before->mode & S_IFMT) != (now->mode & S_IFMT))
        return true;
    if (!S_ISREG(now->mode) && !S_ISLNK(now->mode))
        return false;
    struct file_state state;
    AUTO_CLOSE int fd = file_state_find(survey->workspace, entry->path, &state);
    char text[PATH_MAX];
    if (S_ISLNK(now->mode))
        return link_read(fd, "", text) < 0 || !text_equal(text, entry->link);
    return !old_content_equals(survey, entry, fd, &state);
}

/* Those that you have changed since are not the run's. */
static bool attributes_differ(const struct survey *survey, const struct past_path *entry)
{
    if (!entry->before.mode || (entry->has_after && !entry->has_new_attributes))
        return false;
    struct file_state state;
    AUTO_CLOSE int fd = file_state_find(survey->workspace, entry->path, &state);
    return fd >= 0 && !extended_are(fd, entry->extended);
}

/* The run put another file there, and one of the two has more names. */
static bool is_relinked(const struct past_path *entry)
{
    const struct file_state *before = &entry->before, *now = &entry->now;
    return S_ISREG(before->mode) && S_ISREG(now->mode) && !is_same_object(before, now) &&
           (before->links > 1 || now->links > 1) &&
           (!entry->has_after || entry->after.inode == now->inode);
}

static bool was_left_as_found(const struct past_path *entry)
{
    const struct file_state *before = &entry->before;
    return entry->has_after && entry->after.mode == before->mode && !entry->has_new_attributes &&
           (!has_stamp(before) || has_same_stamp(before, &entry->after));
}

/* A file that is only moved is not copied. If the user then edits it, it cannot come back, and so
 * it must not be removed from where it went. If a save has replaced its inode, that may be any
 * place that the run moved it to. */
static void find_remnants(struct survey *survey)
{
    const struct past_run *run = &survey->run;
    for (size_t i = 0; i < run->path_count; i++) {
        struct past_path *entry = &run->paths[i];
        struct past_path *live = entry->is_lost ? survey_find_live(survey, &entry->before) : NULL;
        if (live)
            live->is_remnant = true;
        const struct past_path *origin = entry->origin ? past_run_find(run, entry->origin) : NULL;
        entry->is_remnant |= origin && origin->is_lost && S_ISREG(entry->now.mode) &&
                             !survey_find_live(survey, &origin->before);
    }
}

void survey_take(struct survey *survey, survey_visitor *visit, void *context)
{
    const struct past_run *run = &survey->run;
    tdestroy(take_ptr(&survey->live), memory_leave);
    for (size_t i = 0; i < run->path_count; i++) {
        struct past_path *entry = &run->paths[i];
        AUTO_CLOSE int fd = file_state_find(survey->workspace, entry->path, &entry->now);
        /* What a closed directory hides counts as the run's change, until that is opened. */
        entry->is_hidden = fd < 0 && fd != -ENOENT;
        entry->is_newer = !entry->is_hidden && is_newer(survey, entry);
        if (S_ISREG(entry->now.mode))
            tsearch(entry, &survey->live, compare_live);
        if (visit && fd >= 0)
            visit(context, entry, fd);
    }
    choose_parents(run);
    for (size_t i = 0; i < run->path_count; i++) {
        struct past_path *entry = &run->paths[i];
        entry->differs = entry->content_differs = entry->is_lost = entry->is_remnant =
            entry->attributes_differ = false;
        if (!entry->is_chosen || entry->is_given_up ||
            (entry->is_newer && was_left_as_found(entry)))
            continue;
        entry->content_differs = content_differs(survey, entry);
        entry->attributes_differ = attributes_differ(survey, entry);
        entry->differs = is_more_than_touched(entry) || is_relinked(entry) || entry->is_hidden ||
                         (has_stamp(&entry->now) && !has_same_stamp(&entry->before, &entry->now));
        entry->is_lost = entry->content_differs && S_ISREG(entry->before.mode) &&
                         old_content_source(survey, entry) == CONTENT_LOST;
    }
    find_remnants(survey);
}

void survey_warn(const struct survey *survey)
{
    const struct past_run *run = &survey->run;
    if (run->unseen_writer)
        log_warning("what %s changed is not in the journal", run->unseen_writer);
    for (size_t i = 0; i < run->given_up.count; i++)
        log_warning("%s/ was given up to make room, so it is left as it is; build it again",
                    run->given_up.items[i]);
}
