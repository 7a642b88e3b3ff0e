#include "cli/changes/past_run.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/view/view.h"

#define HEAD_BYTES (32 * KIB)
#define ENTRIES_BYTES_MAX (4096 * MIB)
#define KILL_MARGIN_NS (2LL * JOURNAL_PULSE_MS * 1000000)

int shelf_open(const struct config *config, struct shelf *shelf, struct error *err)
{
    AUTO_FREE char *path = path_join(config->box_dir, JOURNAL_FOLDER);
    shelf->folder = file_open(AT_FDCWD, path, O_DIRECTORY | O_NOFOLLOW, 0, 0);
    int r = shelf->folder < 0 ? shelf->folder : run_list_read(shelf->folder, &shelf->runs);
    if (r < 0 && r != -ENOENT)
        return error_system(err, r, "cannot read %s", path);
    if (shelf->runs.count > 0)
        return 0;
    if (config->journal.is_enabled)
        return error_set(err, -ENOENT, "this box has not run with a journal yet");
    return error_set(err, -ENOENT,
                     "this box keeps no journal; for later runs, add `journal.enabled = true` at "
                     "the top of %s",
                     config->file_as_typed);
}

void shelf_done(struct shelf *shelf)
{
    fd_close(&shelf->folder);
    free(shelf->runs.numbers);
}

bool shelf_is_in_use(const struct shelf *shelf)
{
    AUTO_CLOSE int fd = file_open(shelf->folder, JOURNAL_LOCK, O_RDONLY, 0, 0);
    struct flock lock = { .l_type = F_RDLCK };
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

struct record_parser {
    struct past_run *run;
    const char *command, *link, *owner, *extended;
    uid_t user;
};

static bool take_numbers(struct slice *in, int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!record_take_number(in, &numbers[i]))
            return false;
    return true;
}

static bool is_beneath_workspace(const char *path)
{
    AUTO_FREE char *rooted = path_join("/", path);
    return *path && path_is_canonical(rooted);
}

static bool parse_before(struct record_parser *parser, struct slice rest)
{
    int64_t n[10];
    if (!take_numbers(&rest, n, ARRAY_LEN(n)) || rest.len == 0)
        return false;
    const char *path = (const char *)rest.ptr;
    struct past_run *run = parser->run;
    bool is_covered =
        is_beneath_workspace(path) || text_equal(path, ".") ||
        (run->repository && path_is_canonical(path) && path_is_within(path, run->repository));
    if (!is_covered || (S_ISLNK(n[0]) && !parser->link))
        return false;
    const char *owner = take_ptr(&parser->owner);
    *ARRAY_APPEND(run->paths, run->path_count) =
        (struct past_path){ .path = path,
                            .link = take_ptr(&parser->link),
                            .extended = take_ptr(&parser->extended) ?: "",
                            .command = parser->command,
                            .before = { .mode = (mode_t)n[0],
                                        .links = (uint32_t)n[1],
                                        .owner =
                                            owner ? (uid_t)strtoul(owner, NULL, 10) : parser->user,
                                        .group = (gid_t)n[2],
                                        .inode = (uint64_t)n[3],
                                        .size = (uint64_t)n[4],
                                        .born_ns = n[5],
                                        .accessed = { n[6], n[7] },
                                        .modified = { n[8], n[9] } } };
    return true;
}

static bool parse_after(struct past_run *run, struct slice rest)
{
    int64_t n[6];
    if (!take_numbers(&rest, n, ARRAY_LEN(n)) || (uint64_t)n[0] >= run->path_count)
        return false;
    struct past_path *entry = &run->paths[n[0]];
    entry->has_after = true;
    entry->is_from_outside = n[1];
    entry->after = (struct file_state){ .mode = (mode_t)n[2],
                                        .size = (uint64_t)n[3],
                                        .modified = { n[4], n[5] } };
    if (take_numbers(&rest, n, 2)) {
        entry->after.inode = (uint64_t)n[0];
        entry->has_new_attributes = n[1];
    }
    return true;
}

static bool parse_moved(struct past_run *run, struct slice rest)
{
    int64_t n[2];
    if (!take_numbers(&rest, n, ARRAY_LEN(n)) || (uint64_t)n[0] >= run->path_count ||
        (uint64_t)n[1] >= run->path_count)
        return false;
    run->paths[n[0]].origin = run->paths[n[1]].path;
    return true;
}

static bool parse_record(struct record_parser *parser, struct slice record)
{
    struct past_run *run = parser->run;
    struct slice word;
    if (!slice_take_until(&record, ' ', &word))
        return false;
    const char *text = (const char *)word.ptr + word.len + 1;
    if (slice_is(word, RECORD_BEFORE))
        return parse_before(parser, record);
    if (slice_is(word, RECORD_AFTER))
        return parse_after(run, record);
    if (slice_is(word, RECORD_MOVED))
        return parse_moved(run, record);
    if (slice_is(word, RECORD_GIVEN_UP)) {
        strings_add(&run->given_up, text);
        return is_beneath_workspace(text);
    }
    const char **place = slice_is(word, RECORD_COMMAND)                          ? &parser->command
                         : slice_is(word, RECORD_LINK)                           ? &parser->link
                         : slice_is(word, RECORD_OWNER)                          ? &parser->owner
                         : slice_is(word, RECORD_EXTENDED)                       ? &parser->extended
                         : slice_is(word, RECORD_REPOSITORY) && !run->repository ? &run->repository
                         : slice_is(word, RECORD_WORKSPACE)                      ? &run->workspace
                         : slice_is(word, RECORD_TITLE)                          ? &run->title
                         : slice_is(word, RECORD_PARTIAL) ? &run->unseen_writer
                                                          : NULL;
    if (place)
        *place = text;
    return place;
}

static int compare_entries(const void *a, const void *b)
{
    const char *x = ((const struct past_path *)a)->path, *y = ((const struct past_path *)b)->path;
    return view_compare_paths(text_equal(x, ".") ? "" : x, text_equal(y, ".") ? "" : y);
}

/* Each tree's entries lie together, so a search for the first finds them all. */
static void mark_given_up(struct past_run *run, const char *tree)
{
    size_t first = 0;
    for (size_t end = run->path_count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_entries(&run->paths[middle], &(struct past_path){ .path = tree }) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < run->path_count && path_is_within(run->paths[first].path, tree); first++)
        run->paths[first].is_given_up = true;
}

/* A last record without its NUL was cut off by a kill, before its change was made. */
int past_run_parse(struct past_run *run, struct error *err)
{
    struct slice rest = buffer_slice(&run->text), record;
    int64_t n[3];
    if (!slice_take_until(&rest, '\0', &record))
        return error_set(err, -ENOENT, "it was killed as it started");
    const char *end = (const char *)record.ptr + record.len;
    if (!slice_skip_prefix(&record, RECORD_FORMAT " ") || !take_numbers(&record, n, ARRAY_LEN(n)))
        return error_set(err, -EBADMSG, "its journal is damaged");
    if (n[0] != JOURNAL_VERSION)
        return error_set(err, -EBADMSG, "a later version of Box wrote its journal");
    run->start_ns = n[1];
    run->undone_run = n[2];
    run->run_id = end - record.len;

    struct record_parser parser = { .run = run, .command = "", .user = geteuid() };
    while (slice_take_until(&rest, '\0', &record))
        if (!parse_record(&parser, record))
            return error_set(err, -EBADMSG, "its journal is damaged");
    if (!run->workspace || !run->title)
        return error_set(err, -EBADMSG, "its journal is damaged");
    if (run->path_count > 0)
        qsort(run->paths, run->path_count, sizeof(*run->paths), compare_entries);
    for (size_t i = 0; i < run->given_up.count; i++)
        mark_given_up(run, run->given_up.items[i]);
    return 0;
}

int past_run_read(const struct shelf *shelf, int64_t number, enum past_run_part part,
                  struct past_run *run, struct error *err)
{
    run->number = number;
    run->text = buffer_with_limit(part == PAST_RUN_HEAD ? HEAD_BYTES : ENTRIES_BYTES_MAX);
    AUTO_CLOSE int folder = run_folder_open(shelf->folder, number);
    run->has_ended = run_end_read(folder, &run->end) == 0;
    AUTO_CLOSE int fd = folder < 0 ? folder : file_open(folder, JOURNAL_ENTRIES, O_RDONLY, 0, 0);
    if (fd == -ENOENT)
        return error_set(err, fd, "run %" PRId64 " is not kept; `box runs` lists those that are",
                         number);
    struct file_state file = { 0 };
    int r = fd < 0 ? fd : file_state_of(fd, &file);
    if (r == 0)
        r = file_read_all(fd, &run->text);
    if (r < 0 && !(r == -EFBIG && part == PAST_RUN_HEAD))
        return error_system(err, r, "cannot read the journal of run %" PRId64, number);
    if (!run->has_ended)
        run->end.time_ns = file.changed_ns + KILL_MARGIN_NS;
    r = past_run_parse(run, err);
    return r < 0 ? error_wrap(err, r, "cannot read run %" PRId64, number) : 0;
}

int past_run_choose(const struct shelf *shelf, const char *word, enum past_run_part part,
                    struct past_run *run, struct error *err)
{
    int64_t number;
    struct slice rest = slice_of_string(word ?: "");
    if (word && (!record_take_number(&rest, &number) || rest.len > 0))
        return error_set(err, -EINVAL, "--run takes a number that `box runs` lists");
    if (word)
        return past_run_read(shelf, number, part, run, err);
    for (size_t i = shelf->runs.count; i-- > 0;) {
        AUTO(past_run_done) struct past_run head = { 0 };
        int r = past_run_read(shelf, shelf->runs.numbers[i], PAST_RUN_HEAD, &head, err);
        if (r != -ENOENT && head.undone_run == 0)
            return past_run_read(shelf, head.number, part, run, err);
    }
    return error_set(err, -ENOENT, "no run is kept; `box runs` lists what is");
}

void past_run_done(struct past_run *run)
{
    free(run->paths);
    strings_done(&run->given_up);
    buffer_done(&run->text);
}

struct past_path *past_run_find(const struct past_run *run, const char *path)
{
    return run->path_count == 0 ? NULL
                                : bsearch(&(struct past_path){ .path = path }, run->paths,
                                          run->path_count, sizeof(*run->paths), compare_entries);
}

bool past_run_left(const struct past_run *run, const struct past_path *entry,
                   const struct file_state *now)
{
    if (!run->has_ended && !entry->has_after)
        return !has_stamp(now) || now->changed_ns <= run->end.time_ns;
    /* It lay in a directory that the run had closed. */
    if (!entry->has_after)
        return !has_stamp(now) || now->changed_ns <= run->end.time_ns ||
               now->modified.tv_sec <= run->end.time_ns / 1000000000;
    return !entry->is_from_outside && now->mode == entry->after.mode &&
           (!has_stamp(now) || has_same_stamp(now, &entry->after));
}
