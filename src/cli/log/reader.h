/* Streams the decisions in a file target, holding one line at a time. */
#pragma once

#include <sys/types.h>

#include "cli/log/line.h"
#include "cli/log/source.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct record_reader {
    const struct record_source *source;
    int fd;
    off_t line_start, offset;
    struct buffer line;
    bool is_quiet; /* gives no warning for a line that it skips */
};

/* Starts at the beginning. Gives -ENOENT if nothing was recorded yet. `source` must outlive it. */
int record_reader_open(const struct record_source *source, struct record_reader *ret,
                       struct error *err) MUST_CHECK;
/* A reader that was never opened needs an `fd` of -1. */
void record_reader_done(struct record_reader *reader);
#define AUTO_RECORD_READER AUTO(record_reader_done)

/* Reads backwards, so the cost is that of the run and not of the file. */
int record_reader_seek_latest_run(struct record_reader *reader, struct error *err) MUST_CHECK;
void record_reader_seek(struct record_reader *reader, off_t line_start);

/* Handles each whole line up to the end of the file; call it again for what is added later. A line
 * that is torn or too long is skipped with a warning. */
int record_reader_read(struct record_reader *reader, decision_handler *handle, void *context,
                       struct error *err) MUST_CHECK;
/* The same, and then takes an unfinished last line as it is. */
int record_reader_read_all(struct record_reader *reader, decision_handler *handle, void *context,
                           struct error *err) MUST_CHECK;

/* Whether the path now names another file, or the file was cut short. */
bool record_reader_is_stale(const struct record_reader *reader);
