#include "cli/log/reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/otlp/signal.h"

enum {
    CHUNK_BYTES = 65536
};

static int read_failure(const struct record_source *source, int code, struct error *err)
{
    return error_system(err, code, "cannot read records from %s", source->path);
}

int record_reader_open(const struct record_source *source, struct record_reader *ret,
                       struct error *err)
{
    AUTO_CLOSE int fd = file_open(AT_FDCWD, source->path, O_RDONLY | O_NOCTTY | O_NONBLOCK, 0, 0);
    if (fd < 0)
        return read_failure(source, fd, err);
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, -EINVAL, "cannot read records from %s: it is not a regular file",
                         source->path);
    *ret = (struct record_reader){ .source = source,
                                   .fd = take_fd(&fd),
                                   .line = buffer_with_limit(OTLP_LINE_BYTES_MAX) };
    return 0;
}

void record_reader_done(struct record_reader *reader)
{
    fd_close(&reader->fd);
    buffer_done(&reader->line);
}

void record_reader_seek(struct record_reader *reader, off_t line_start)
{
    reader->line_start = reader->offset = line_start;
    buffer_truncate(&reader->line, 0);
}

/* The start of the line that holds the byte before `end`, or a negative errno. */
static off_t find_line_start(int fd, off_t end)
{
    uint8_t chunk[CHUNK_BYTES / 16];
    for (end--; end > 0;) {
        off_t start = end > (off_t)sizeof(chunk) ? end - (off_t)sizeof(chunk) : 0;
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

static bool read_run_id(const struct record_reader *reader, off_t start, off_t end,
                        char ret[static RUN_ID_DIGITS + 1])
{
    uint8_t head[LINE_HEAD_BYTES];
    size_t wanted = end - start < LINE_HEAD_BYTES ? (size_t)(end - start) : sizeof(head);
    ssize_t len = pread(reader->fd, head, wanted, start);
    return len > 0 && line_read_run_id(slice_of(head, (size_t)len), reader->source->box_name, ret);
}

int record_reader_seek_latest_run(struct record_reader *reader, struct error *err)
{
    char latest[RUN_ID_DIGITS + 1], run_id[RUN_ID_DIGITS + 1];
    memcpy(latest, reader->source->latest_run_id, sizeof(latest));
    off_t end = lseek(reader->fd, 0, SEEK_END);
    if (end < 0)
        return read_failure(reader->source, -errno, err);
    while (end > 0) {
        off_t start = find_line_start(reader->fd, end);
        if (start < 0)
            return read_failure(reader->source, (int)start, err);
        if (read_run_id(reader, start, end, run_id)) {
            if (*latest && !text_equal(run_id, latest))
                break;
            memcpy(latest, run_id, sizeof(latest));
        }
        end = start;
    }
    record_reader_seek(reader, end);
    return 0;
}

static void end_line(struct record_reader *reader, decision_handler *handle, void *context)
{
    bool is_whole =
        !reader->line.overflowed &&
        line_read_decisions(buffer_slice(&reader->line), reader->source->box_name, handle, context);
    if (!is_whole && !reader->is_quiet)
        log_warning("skipped a torn line at byte %jd of %s", (intmax_t)reader->line_start,
                    reader->source->path);
    record_reader_seek(reader, reader->offset);
}

static void add_to_line(struct record_reader *reader, struct slice piece)
{
    buffer_append(&reader->line, piece.ptr, piece.len);
    reader->offset += (off_t)piece.len;
}

int record_reader_read(struct record_reader *reader, decision_handler *handle, void *context,
                       struct error *err)
{
    uint8_t chunk[CHUNK_BYTES];
    for (;;) {
        int len = or_errno(pread(reader->fd, chunk, sizeof(chunk), reader->offset));
        if (len <= 0)
            return len < 0 ? read_failure(reader->source, len, err) : 0;
        struct slice rest = slice_of(chunk, (size_t)len), piece;
        while (slice_take_until(&rest, '\n', &piece)) {
            add_to_line(reader, piece);
            reader->offset++;
            end_line(reader, handle, context);
        }
        add_to_line(reader, rest);
    }
}

int record_reader_read_all(struct record_reader *reader, decision_handler *handle, void *context,
                           struct error *err)
{
    int r = record_reader_read(reader, handle, context, err);
    if (r == 0)
        end_line(reader, handle, context);
    return r;
}

bool record_reader_is_stale(const struct record_reader *reader)
{
    struct stat named, held;
    return stat(reader->source->path, &named) == 0 && fstat(reader->fd, &held) == 0 &&
           (named.st_dev != held.st_dev || named.st_ino != held.st_ino ||
            held.st_size < reader->offset);
}
