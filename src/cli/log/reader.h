/* Streams the decisions in a file target and its older parts, holding one line at a time. */
#pragma once

#include "cli/log/line.h"
#include "cli/log/part_file.h"
#include "cli/log/source.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct record_position {
    uint64_t part;
    off_t offset; /* of the start of a line */
};

struct record_reader {
    struct record_source source; /* for the caller to choose; the reader frees it */
    decision_handler *handle;
    void *context;
    bool takes_only_denials;
    const char *only_run_id; /* or NULL */
    struct part_file file;
    off_t line_start, offset;
    struct buffer line;
    char run_id[RUN_ID_DIGITS + 1]; /* of the last decision */
    uint64_t sequence;
    bool is_quiet; /* gives no warning of what it skips or misses */
};

struct record_reader record_reader_for(decision_handler *handle, void *context);
void record_reader_done(struct record_reader *reader);
#define AUTO_RECORD_READER AUTO(record_reader_done)

/* Moves to the start of the latest run, at the cost of that run and not of the whole file, or to
 * the oldest record. It warns if that start is gone. With nothing recorded yet, it gives -ENOENT
 * and can still follow. */
int record_reader_start(struct record_reader *reader, bool takes_all_runs, struct error *err)
    MUST_CHECK;

struct record_position record_reader_tell(const struct record_reader *reader);
int record_reader_seek(struct record_reader *reader, struct record_position position,
                       struct error *err) MUST_CHECK;

/* Handles each whole line up to the end; call it again for what is added later, even to a file
 * that has taken this one's place. What is torn, too long or missing gets a warning. */
int record_reader_read(struct record_reader *reader, struct error *err) MUST_CHECK;
/* The same, and then takes an unfinished last line as it is. */
int record_reader_read_all(struct record_reader *reader, struct error *err) MUST_CHECK;
