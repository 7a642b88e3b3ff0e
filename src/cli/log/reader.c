#include "cli/log/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "config/config.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/otlp/signal.h"
#include "supervisor/records/paths.h"

enum {
    CHUNK_BYTES = 65536,
    SEARCH_BYTES = 4096,
};

static int worth(const struct telemetry_target *target)
{
    if (!target || target->kind != TARGET_FILE)
        return 0;
    return (target->include & INCLUDE_DENY ? 2 : 0) + (target->include & INCLUDE_PERMIT ? 1 : 0);
}

static void read_latest_run_id(const struct config *config, struct record_source *source)
{
    AUTO_FREE char *path = path_join(config->box_dir, LATEST_RUN_FILE);
    AUTO_BUFFER struct buffer id = buffer_with_limit(RUN_ID_DIGITS);
    if (file_read(AT_FDCWD, path, &id) == 0 && id.len == RUN_ID_DIGITS)
        memcpy(source->latest_run_id, id.data, RUN_ID_DIGITS + 1);
}

int record_source_choose(const struct config *config, struct record_source *ret, struct error *err)
{
    if (config->target_count == 0) {
        *ret = (struct record_source){ .path = path_join(config->box_dir, DEFAULT_TARGET_FILE),
                                       .has_denials = true,
                                       .has_permits = true };
        return 0;
    }
    const struct telemetry_target *best = NULL;
    for (size_t i = 0; i < config->target_count; i++)
        if (worth(&config->targets[i]) > worth(best))
            best = &config->targets[i];
    if (!best)
        return error_set(err, -ENOENT,
                         "%s keeps no decisions in a file; add a [telemetry.<label>] table with "
                         "kind = \"file\"",
                         config->file_as_typed);
    *ret = (struct record_source){ .path = string_copy(best->destination),
                                   .box_name = config->name,
                                   .has_denials = best->include & INCLUDE_DENY,
                                   .has_permits = best->include & INCLUDE_PERMIT };
    if (!(best->include & INCLUDE_TRACE))
        read_latest_run_id(config, ret);
    return 0;
}

static int read_failure(const char *path, int code, struct error *err)
{
    if (code == -EINVAL)
        return error_set(err, code, "cannot read records from %s: it is not a regular file", path);
    return error_system(err, code, "cannot read records from %s", path);
}

struct record_reader record_reader_for(decision_handler *handle, void *context)
{
    return (struct record_reader){ .handle = handle,
                                   .context = context,
                                   .file = PART_FILE_NONE,
                                   .line = buffer_with_limit(OTLP_LINE_BYTES_MAX) };
}

void record_reader_done(struct record_reader *reader)
{
    free(reader->source.path);
    part_file_done(&reader->file);
    buffer_done(&reader->line);
}

static void begin_line(struct record_reader *reader, off_t offset)
{
    reader->line_start = reader->offset = offset;
    buffer_truncate(&reader->line, 0);
}

static int move_to(struct record_reader *reader, struct record_position position, struct error *err)
{
    int r = part_file_open(reader->source.path, position.part, &reader->file);
    begin_line(reader, reader->file.number == position.part ? position.offset : 0);
    return r < 0 ? read_failure(reader->source.path, r, err) : 0;
}

int record_reader_seek(struct record_reader *reader, struct record_position position,
                       struct error *err)
{
    reader->run_id[0] = '\0';
    return move_to(reader, position, err);
}

struct run_search {
    const char *box_name;
    char latest[RUN_ID_DIGITS + 1]; /* "" until a line has told */
};

/* The start of the line that holds the byte before `end`, or a negative errno. */
static off_t find_line_start(int fd, off_t end)
{
    uint8_t chunk[SEARCH_BYTES];
    for (end--; end > 0;) {
        off_t start = MAX(end - SEARCH_BYTES, 0);
        int len = or_errno(pread(fd, chunk, (size_t)(end - start), start));
        if (len < 0)
            return len;
        const uint8_t *line_feed = memrchr(chunk, '\n', (size_t)len);
        if (line_feed)
            return start + (line_feed - chunk) + 1;
        end = start;
    }
    return 0;
}

/* These two give the end of an earlier run's last line, 0 if there is none, or a negative errno. */
static off_t search_backwards(struct run_search *search, int fd)
{
    off_t end = lseek(fd, 0, SEEK_END);
    if (end < 0)
        return -errno;
    for (off_t start; end > 0; end = start) {
        start = find_line_start(fd, end);
        if (start < 0)
            return start;
        uint8_t head[LINE_HEAD_BYTES];
        char run_id[RUN_ID_DIGITS + 1];
        ssize_t len = pread(fd, head, (size_t)MIN(end - start, LINE_HEAD_BYTES), start);
        if (len <= 0 || !line_read_run_id(slice_of(head, (size_t)len), search->box_name, run_id))
            continue;
        if (*search->latest && !text_equal(run_id, search->latest))
            break;
        memcpy(search->latest, run_id, sizeof(run_id));
    }
    return end;
}

static off_t search_forwards(struct run_search *search, gzFile file)
{
    char piece[SEARCH_BYTES], run_id[RUN_ID_DIGITS + 1], last[RUN_ID_DIGITS + 1] = "";
    off_t end_of_last = 0, end_of_earlier = 0;
    bool starts_line = true, is_ours = false;
    while (gzgets(file, piece, sizeof(piece))) {
        if (starts_line)
            is_ours = line_read_run_id(slice_of_string(piece), search->box_name, run_id);
        if (starts_line && is_ours && !text_equal(run_id, last)) {
            end_of_earlier = end_of_last;
            memcpy(last, run_id, sizeof(last));
        }
        if (is_ours)
            end_of_last = gztell(file);
        starts_line = strchr(piece, '\n');
    }
    if (!*search->latest)
        memcpy(search->latest, last, sizeof(last));
    return text_equal(last, search->latest) ? end_of_earlier : end_of_last;
}

/* Finds where the latest run starts, going back through the file and the parts before it. Gives
 * part 0 if no earlier run is there. */
static int latest_run_find(const struct record_source *source, struct record_position *ret)
{
    struct run_search search = { .box_name = source->box_name };
    memcpy(search.latest, source->latest_run_id, sizeof(search.latest));
    AUTO(part_file_done) struct part_file file = PART_FILE_NONE;
    *ret = (struct record_position){ 0 };
    for (uint64_t number = UINT64_MAX; number > 0; number = file.number - 1) {
        int r = part_file_open(source->path, number, &file);
        if (r < 0 || file.number > number)
            return r;
        off_t end = file.compressed ? search_forwards(&search, file.compressed)
                    : file.fd >= 0  ? search_backwards(&search, file.fd)
                                    : 0;
        if (end > 0)
            *ret = (struct record_position){ file.number, end };
        if (end != 0)
            return (int)MIN(end, 0);
    }
    return 0;
}

int record_reader_start(struct record_reader *reader, bool takes_all_runs, struct error *err)
{
    const char *path = reader->source.path;
    struct record_position start = { 0 };
    int r = takes_all_runs ? 0 : latest_run_find(&reader->source, &start);
    r = r < 0 ? read_failure(path, r, err) : record_reader_seek(reader, start, err);
    if (r < 0)
        return r;
    if (reader->file.fd < 0 && reader->file.number == 1)
        return error_set(err, -ENOENT, "no run has been recorded yet: %s does not exist", path);
    if (start.part == 0 && reader->file.number > 1)
        log_warning("the oldest %" PRIu64 " part%s of %s %s gone; `max_mib` sets how much is kept",
                    reader->file.number - 1, reader->file.number == 2 ? "" : "s", path,
                    reader->file.number == 2 ? "is" : "are");
    return 0;
}

static void take_decision(void *context, const struct logged_decision *decision)
{
    struct record_reader *reader = context;
    if (!text_equal(decision->run_id, reader->run_id)) {
        snprintf(reader->run_id, sizeof(reader->run_id), "%s", decision->run_id);
        reader->sequence = 0;
    }
    if (decision->sequence > reader->sequence + 1 && !reader->is_quiet)
        log_warning("records %" PRIu64 " to %" PRIu64 " of run %s are missing",
                    reader->sequence + 1, decision->sequence - 1, reader->run_id);
    reader->sequence = decision->sequence;
    if (!(reader->takes_only_denials && decision->is_permit) &&
        (!reader->only_run_id || text_equal(decision->run_id, reader->only_run_id)))
        reader->handle(reader->context, decision);
}

static void end_line(struct record_reader *reader)
{
    bool is_whole = !reader->line.overflowed &&
                    line_read_decisions(buffer_slice(&reader->line), reader->source.box_name,
                                        take_decision, reader);
    if (!is_whole && !reader->is_quiet)
        log_warning("skipped a torn line at byte %jd of %s", (intmax_t)reader->line_start,
                    reader->file.path);
    begin_line(reader, reader->offset);
}

static void add_to_line(struct record_reader *reader, struct slice piece)
{
    buffer_append(&reader->line, piece.ptr, piece.len);
    reader->offset += (off_t)piece.len;
}

static int read_to_end_of_file(struct record_reader *reader, struct error *err)
{
    uint8_t chunk[CHUNK_BYTES];
    int len;
    while ((len = part_file_read(&reader->file, reader->offset, chunk, sizeof(chunk))) > 0) {
        struct slice rest = slice_of(chunk, (size_t)len), piece;
        while (slice_take_until(&rest, '\n', &piece)) {
            add_to_line(reader, piece);
            reader->offset++;
            end_line(reader);
        }
        add_to_line(reader, rest);
    }
    if (len == -EBADMSG && !reader->is_quiet)
        log_warning("skipped the rest of %s, which is damaged", reader->file.path);
    return len < 0 && len != -EBADMSG ? read_failure(reader->file.path, len, err) : 0;
}

/* Whether the path names another file than the current one that is open, or that was cut short. */
static bool is_replaced(const struct record_reader *reader)
{
    struct stat named, held;
    return stat(reader->file.path, &named) == 0 &&
           (fstat(reader->file.fd, &held) < 0 || named.st_dev != held.st_dev ||
            named.st_ino != held.st_ino || held.st_size < reader->offset);
}

int record_reader_read(struct record_reader *reader, struct error *err)
{
    for (;;) {
        /* Asked first, so that nothing is added between the last read and the move. */
        bool is_finished = !reader->file.is_current || is_replaced(reader);
        int r = read_to_end_of_file(reader, err);
        if (r < 0 || !is_finished)
            return r;
        end_line(reader);
        uint64_t next = reader->file.number + (reader->file.fd >= 0);
        r = move_to(reader, (struct record_position){ next, 0 }, err);
        if (r < 0)
            return r;
    }
}

int record_reader_read_all(struct record_reader *reader, struct error *err)
{
    int r = record_reader_read(reader, err);
    if (r == 0)
        end_line(reader);
    return r;
}
