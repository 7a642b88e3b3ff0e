#include "cli/log/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/log/latest_run.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/otlp/signal.h"

enum {
    CHUNK_BYTES = 65536
};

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

struct record_position record_reader_tell(const struct record_reader *reader)
{
    return (struct record_position){ reader->file.number, reader->line_start };
}

int record_reader_seek(struct record_reader *reader, struct record_position position,
                       struct error *err)
{
    reader->run_id[0] = '\0';
    return move_to(reader, position, err);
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
