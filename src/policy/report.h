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
/* The same, and yields NULL. */
#define report_refusal(...) (report_add(__VA_ARGS__), NULL)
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

/* A heap string of the findings, `tail`, and then, on new lines, each place as path:line:column,
 * its source line and a caret. */
char *report_describe(const struct report *report, const char *tail, const char *path,
                      struct slice source) MUST_CHECK;
