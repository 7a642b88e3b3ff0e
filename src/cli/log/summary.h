/* Totals over any number of decisions, in bounded memory. */
#pragma once

#include "cli/log/line.h"

/* Past this many names in one table, further ones are counted together. */
enum {
    SUMMARY_NAMES_MAX = 10000
};

struct tally {
    void *rows; /* a tree of search.h */
    size_t row_count;
    uint64_t others[2];
};

/* Zeroed, it is empty. */
struct summary {
    uint64_t permits, denials;
    struct tally actions, rules, files, hosts;
};

void summary_done(struct summary *summary);
/* The context is a summary. */
decision_handler summary_add;
void summary_print(const struct summary *summary);
