/* What is wrong with a policy or a trace, and where. */
#pragma once

#include <stdarg.h>

#include "lib/base/buffer.h"

enum {
    REPORT_TEXT_MAX = 4096, /* later findings are only counted */
    REPORT_PLACES_MAX = 5,
    REPORT_HINT_MAX = 200,
};

/* Zeroed, it is empty. */
struct report {
    char text[REPORT_TEXT_MAX]; /* the findings, joined by "; " */
    size_t count;
    size_t omitted;
    struct place {
        size_t offset;
        char hint[REPORT_HINT_MAX];
    } places[REPORT_PLACES_MAX];
    size_t place_count;
    bool takes_hint;
};

/* Adds a finding about the source text at `offset`, unless the report already has it. */
void report_add(struct report *report, size_t offset, const char *format, ...) PRINTF_LIKE(3);
void report_add_list(struct report *report, size_t offset, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
/* Adds advice to the place of the latest finding. */
void report_hint(struct report *report, const char *format, ...) PRINTF_LIKE(2);

/* Finds the known name that `given` most resembles: set `given`, then offer each candidate. */
struct suggestion {
    struct slice given;
    struct slice best;
    size_t distance;
};

/* Returns whether `candidate` is the best so far. */
bool suggestion_offer(struct suggestion *suggestion, struct slice candidate);
/* Hints "did you mean" if some candidate was close. */
void report_suggest(struct report *report, const struct suggestion *suggestion);

void report_append_findings(const struct report *report, struct buffer *out);
/* Appends, on new lines, each place as path:line:column, its source line and a caret. */
void report_append_places(const struct report *report, const char *path, struct slice source,
                          struct buffer *out);
