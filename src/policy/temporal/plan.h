/* A compiled temporal block, and the monitor's inside.
 *
 * A plan is a chain of steps that works like nested loops. Each step runs the rest of the chain
 * once for every way in which it holds, and reaching the end is success. Which variables have
 * values is known at each step beforehand, so nothing has to be undone.
 *
 * A past operator scans the table of one predicate of its operand, the anchor. Whatever depends on
 * the event alone is tested once, as it arrives; what the anchor must equal selects a bucket; and
 * only the remainder is tested row by row. An operand with no anchor scans a table of all events.
 */
#pragma once

#include "policy/syntax/binding.h"
#include "policy/temporal/archive.h"
#include "policy/temporal/monitor.h"
#include "policy/temporal/table.h"

/* What the monitor's buffers hold is bounded where the request is read. */
#define UNLIMITED (SIZE_MAX / 4)

/* The events of one action and kind, and the fields that predicates name in them. */
struct channel {
    struct map_entry entry; /* by the encoded action and kind, with which a stored body starts */
    struct map paths_by_name;
    struct path **paths;
    size_t path_count;
    struct source **sources;
    size_t source_count;
};

struct path {
    struct map_entry entry;
    struct value value; /* in the latest event of the channel */
};

enum term_role {
    TERM_PRESENT, /* a wildcard */
    TERM_LOCAL,   /* equals a term that the event alone settles */
    TERM_KEY,     /* equals a term that is known before the scan */
    TERM_COLUMN,  /* gives a variable its value */
    TERM_CHECKED, /* equals a term that needs both, so is stored and compared row by row */
};

struct pattern {
    const struct path *path;
    const struct node *term;
    enum term_role role;
};

struct predicate {
    struct channel *channel; /* NULL matches every event */
    struct pattern *patterns;
    size_t pattern_count;
    variable_set columns;
    bool has_checks;
};

struct source {
    const struct monitored_rule *owner;
    struct predicate predicate;
    struct step *filter;
    const struct node *summed; /* a variable, or NULL */
    size_t ordinal;            /* among its owner's */
    struct table table;
    struct table edge; /* for totals: the archive's oldest page in reach, of each key */
};

enum reach {
    REACH_WINDOW,
    REACH_PREVIOUS,
    REACH_SAME, /* a predicate inside a past operator, at the event that the operator chose */
};

enum shortcut {
    SHORTCUT_NONE,
    SHORTCUT_ROWS,   /* an aggregate over the rows in reach */
    SHORTCUT_TUPLES, /* an aggregate over their distinct values */
};

struct table_scan {
    struct source *source;
    enum reach reach;
    int64_t window_ns;
    const struct point *after; /* only later rows count, if set */
    struct breaker *breakers;  /* of a `since`: rows before the latest of these do not count */
    size_t breaker_count;
    enum shortcut shortcut;
    struct aggregate *aggregate; /* that the shortcut serves */
    struct point at;             /* the row in hand */
};

/* A chain that succeeds at the latest event where the left side of a `since` fails. */
struct breaker {
    struct step *chain;
    const struct point *found;
};

struct aggregate {
    struct step *chain;
    variable_set variables;
    const struct node *summed; /* NULL for a count */
    wide_sum result;
    struct map seen; /* these two while it is being computed */
    struct arena arena;
};

struct operand {
    const struct node *term;
    struct aggregate *aggregate; /* if the term is one */
};

enum step_kind {
    STEP_MATCH, /* a predicate, on the latest event */
    STEP_SCAN,
    STEP_TEST, /* whether another chain succeeds, or fails */
    STEP_COMPARE,
    STEP_ASSIGN,
    STEP_STAMP,   /* gives a variable the timepoint */
    STEP_AT,      /* tests that a variable has it */
    STEP_COLLECT, /* adds to an aggregate and fails, so that the loops go on */
};

struct step {
    enum step_kind kind;
    uint32_t slot;
    const struct point *at;
    struct step *next;
    union {
        struct predicate predicate;
        struct table_scan *scan;
        struct aggregate *aggregate;
        struct {
            struct step *chain;
            bool must_succeed;
        } test;
        struct {
            enum node_kind op;
            struct operand sides[2]; /* an assignment has only the first */
        } comparison;
    };
};

struct monitor {
    struct arena arena;
    struct monitored_rule **rules;
    size_t rule_count;
    struct map channels_by_name;
    struct channel **channels;
    size_t channel_count;
    struct channel every_event;  /* the first of them; only its sources are used */
    int64_t previous_horizon_ns; /* how long `previous` needs to know of any event, or -1 */

    struct point now;
    const struct channel *channel; /* of the latest event; may be NULL */
    size_t bytes_used;
    int64_t last_sweep_ns;
    struct archive archive;
    const char *lasting_fault; /* a bucket was recalled only in part */

    /* These last one event or one evaluation. */
    const struct event *request;
    struct value variables[BLOCK_VARIABLES_MAX];
    long steps_left;
    const char *fault;
    struct arena scratch;
    struct buffer key, columns, body;
};

/* Finds or adds the channel of a predicate. */
struct channel *monitor_channel(struct monitor *monitor, const struct node *predicate);

const struct step *plan_compile(struct monitor *monitor, struct monitored_rule *owner,
                                const struct node *block);

/* Adds the latest event to the source's table if it belongs there, and says whether it did. */
bool source_offer(struct monitor *monitor, struct source *source);

/* These two take the archive's rows into account, and set the monitor's fault if they cannot. */
const struct bucket *source_recall(struct monitor *monitor, struct source *source,
                                   struct slice key);
/* Of all rows within the horizon. A source is only ever asked in one of the two ways. */
struct row_totals source_totals(struct monitor *monitor, struct source *source, struct slice key);
