#include "cli/log/latest_run.h"

#include <sys/param.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    CHUNK_BYTES = 4096
};

struct run_search {
    const char *box_name;
    char latest[RUN_ID_DIGITS + 1]; /* "" until a line has told */
};

/* The start of the line that holds the byte before `end`, or a negative errno. */
static off_t find_line_start(int fd, off_t end)
{
    uint8_t chunk[CHUNK_BYTES];
    for (end--; end > 0;) {
        off_t start = MAX(end - CHUNK_BYTES, 0);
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
    char piece[CHUNK_BYTES], run_id[RUN_ID_DIGITS + 1], last[RUN_ID_DIGITS + 1] = "";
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

int latest_run_find(const struct record_source *source, struct record_position *ret)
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
