/* Runs plans. Each function that runs a chain returns whether it reached the end; a fault also
 * counts as that, so that every loop stops. */
#include "policy/codec.h"
#include "policy/temporal/plan.h"

enum {
    STEPS_MAX = 20000000,
    COLLECT_STEPS = 4 /* it keeps memory too */
};

static bool run(struct monitor *monitor, const struct step *step);

static bool spend(struct monitor *monitor, size_t steps)
{
    monitor->steps_left -= (long)steps;
    if (monitor->steps_left < 0 && !monitor->fault)
        monitor->fault = "a temporal block needs more than the limit of 20000000 steps";
    return !monitor->fault;
}

static struct value request_value(const struct event *request, const struct node *term)
{
    if (term->kind != NODE_ATTRIBUTE)
        return term->kind == NODE_CONTEXT     ? request->context
               : term->kind == NODE_PRINCIPAL ? request->principal
                                              : request->resource;
    struct value record = request_value(request, term->children[0]);
    return record.kind == VALUE_UNTYPED ? record : record_get(record, term->name);
}

static struct value term_value(struct monitor *monitor, const struct node *term)
{
    if (term->kind == NODE_VARIABLE)
        return monitor->variables[term->slot];
    if (term->kind == NODE_LITERAL || term->kind == NODE_WILDCARD)
        return term->value;
    if (term->kind == NODE_SET) {
        spend(monitor, COLLECT_STEPS * term->count);
        struct value *items = ARENA_ARRAY(&monitor->scratch, struct value, term->count);
        for (size_t i = 0; i < term->count; i++)
            if (!(items[i] = term_value(monitor, term->children[i])).kind)
                return NO_VALUE;
        return value_of_set(items, term->count);
    }
    struct value value = request_value(monitor->request, term);
    if (value_is_typed(value))
        return value;
    monitor->fault = "a temporal block needs an argument that does not fit its declared type";
    return NO_VALUE;
}

/* On arrival there is no request yet, so what depends on one is left for the scan. */
static bool matches_latest(struct monitor *monitor, const struct predicate *predicate,
                           bool is_arriving)
{
    if (predicate->channel && predicate->channel != monitor->channel)
        return false;
    for (size_t i = 0; i < predicate->pattern_count; i++) {
        const struct pattern *pattern = &predicate->patterns[i];
        struct value value = pattern->path->value;
        if (!value.kind)
            return false;
        if (pattern->role == TERM_COLUMN)
            monitor->variables[pattern->term->slot] = value;
        else if ((pattern->role == TERM_LOCAL || (pattern->role != TERM_PRESENT && !is_arriving)) &&
                 !value_equal(value, term_value(monitor, pattern->term)))
            return false;
    }
    return true;
}

static bool is_stored(const struct pattern *pattern)
{
    return pattern->role == TERM_COLUMN || pattern->role == TERM_CHECKED;
}

static int64_t amount_of(const struct monitor *monitor, const struct node *summed)
{
    struct value value = summed ? monitor->variables[summed->slot] : NO_VALUE;
    return value.kind == VALUE_LONG ? value.number : 0;
}

bool source_offer(struct monitor *monitor, struct source *source)
{
    const struct predicate *predicate = &source->predicate;
    monitor->steps_left = STEPS_MAX;
    monitor->fault = NULL;
    if (monitor->now.timepoint < source->owner->first_timepoint ||
        !matches_latest(monitor, predicate, true) || !run(monitor, source->filter))
        return false;
    buffer_truncate(&monitor->key, 0);
    buffer_truncate(&monitor->columns, 0);
    for (size_t i = 0; i < predicate->pattern_count; i++) {
        const struct pattern *pattern = &predicate->patterns[i];
        if (pattern->role == TERM_KEY || is_stored(pattern))
            value_encode(is_stored(pattern) ? &monitor->columns : &monitor->key,
                         pattern->path->value);
    }
    table_add(&source->table, buffer_slice(&monitor->key), buffer_slice(&monitor->columns),
              amount_of(monitor, source->summed), monitor->now);
    return true;
}

/* A term with no value encodes as no field ever does. */
static struct slice key_of(struct monitor *monitor, const struct source *source)
{
    buffer_truncate(&monitor->key, 0);
    for (size_t i = 0; i < source->predicate.pattern_count; i++)
        if (source->predicate.patterns[i].role == TERM_KEY)
            value_encode(&monitor->key, term_value(monitor, source->predicate.patterns[i].term));
    spend(monitor, monitor->key.len / 32);
    return buffer_slice(&monitor->key);
}

static bool load_row(struct monitor *monitor, struct table_scan *scan, const struct table_row *row)
{
    const struct predicate *predicate = &scan->source->predicate;
    if (row_is_superseded(&scan->source->table, row))
        return false;
    scan->at = row->at;
    struct slice columns = row->tuple ? row->tuple->columns : slice_of_string("");
    for (size_t i = 0; columns.len > 0; i++) {
        const struct pattern *pattern = &predicate->patterns[i];
        if (!is_stored(pattern))
            continue;
        size_t before = columns.len;
        struct value value = value_decode(&columns, &monitor->scratch);
        spend(monitor, (before - columns.len) / (value.kind >= VALUE_SET ? 1 : 32));
        if (pattern->role == TERM_COLUMN)
            monitor->variables[pattern->term->slot] = value;
        else if (!value_equal(value, term_value(monitor, pattern->term)))
            return false;
    }
    return true;
}

/* The earliest point that a scan from `from` may visit. */
static struct point earliest(struct monitor *monitor, const struct table_scan *scan,
                             struct point from)
{
    struct point limit = { INT64_MIN, from.time_ns - scan->window_ns };
    if (scan->reach != REACH_WINDOW)
        limit.timepoint = from.timepoint - (scan->reach == REACH_PREVIOUS);
    if (scan->after)
        limit.timepoint = scan->after->timepoint + 1;
    for (size_t i = 0; i < scan->breaker_count; i++) {
        const struct breaker *breaker = &scan->breakers[i];
        if (run(monitor, breaker->chain) && breaker->found->timepoint > limit.timepoint)
            limit.timepoint = breaker->found->timepoint;
    }
    return limit;
}

static bool run_scan(struct monitor *monitor, const struct step *step)
{
    struct table_scan *scan = step->scan;
    struct aggregate *aggregate = scan->aggregate;
    if (!scan->source->table.newest && !monitor->archive.read_next)
        return false;
    struct slice key = key_of(monitor, scan->source);
    if (scan->shortcut == SHORTCUT_ROWS && step->at == &monitor->now &&
        scan->reach == REACH_WINDOW && !scan->after && scan->breaker_count == 0) {
        struct row_totals totals = source_totals(monitor, scan->source, key);
        aggregate->result = aggregate->summed ? totals.sum : totals.count;
        return false;
    }
    const struct bucket *bucket = source_recall(monitor, scan->source, key);
    if (!bucket)
        return false;
    if (scan->shortcut == SHORTCUT_TUPLES) {
        aggregate->result = aggregate->summed ? bucket->tuple_total : (wide_sum)bucket->tuple_count;
        return false;
    }

    struct point beyond = { step->at->timepoint + (scan->reach != REACH_PREVIOUS), INT64_MIN };
    size_t first = bucket_seek(bucket, earliest(monitor, scan, *step->at));
    size_t end = bucket_seek(bucket, beyond);
    if (scan->shortcut == SHORTCUT_ROWS && first < end) {
        aggregate->result = aggregate->summed ? bucket_total_before(bucket, end) -
                                                    bucket_total_before(bucket, first)
                                              : (wide_sum)(end - first);
        return false;
    }
    while (end-- > first)
        if (!spend(monitor, 1) ||
            (load_row(monitor, scan, &bucket->rows[end]) && run(monitor, step->next)))
            return true;
    return false;
}

static void collect(struct monitor *monitor, struct aggregate *aggregate)
{
    buffer_truncate(&monitor->key, 0);
    for (variable_set rest = aggregate->variables; rest; rest &= rest - 1)
        value_encode(&monitor->key, monitor->variables[__builtin_ctzll(rest)]);
    struct slice key = buffer_slice(&monitor->key);
    if (spend(monitor, COLLECT_STEPS + key.len / 16) &&
        map_add_key(&aggregate->seen, &aggregate->arena, key))
        aggregate->result += aggregate->summed ? amount_of(monitor, aggregate->summed) : 1;
}

static struct value operand_value(struct monitor *monitor, struct operand operand)
{
    struct aggregate *aggregate = operand.aggregate;
    if (!aggregate)
        return term_value(monitor, operand.term);
    aggregate->result = 0;
    run(monitor, aggregate->chain);
    map_done(&aggregate->seen);
    arena_done(&aggregate->arena);
    wide_sum result = aggregate->result;
    return value_of_number(VALUE_LONG, result > INT64_MAX   ? INT64_MAX
                                       : result < INT64_MIN ? INT64_MIN
                                                            : (int64_t)result);
}

static bool compare(struct monitor *monitor, const struct step *step)
{
    struct value a = operand_value(monitor, step->comparison.sides[0]);
    struct value b = operand_value(monitor, step->comparison.sides[1]);
    enum node_kind op = step->comparison.op;
    if (op == NODE_EQUAL || op == NODE_NOT_EQUAL)
        return a.kind && b.kind && value_equal(a, b) == (op == NODE_EQUAL);
    return a.kind == VALUE_LONG && b.kind == VALUE_LONG && ordering_holds(op, a.number, b.number);
}

/* For a step that holds in at most one way. */
static bool holds(struct monitor *monitor, const struct step *step)
{
    struct value *variable = &monitor->variables[step->slot];
    switch (step->kind) {
    case STEP_MATCH:
        return matches_latest(monitor, &step->predicate, false);
    case STEP_TEST:
        return run(monitor, step->test.chain) == step->test.must_succeed;
    case STEP_COMPARE:
        return compare(monitor, step);
    case STEP_ASSIGN:
        *variable = operand_value(monitor, step->comparison.sides[0]);
        return variable->kind != VALUE_NONE;
    case STEP_STAMP:
        *variable = value_of_number(VALUE_LONG, step->at->timepoint);
        return true;
    case STEP_AT:
        return value_equal(*variable, value_of_number(VALUE_LONG, step->at->timepoint));
    default:
        collect(monitor, step->aggregate);
        return false;
    }
}

static bool run(struct monitor *monitor, const struct step *step)
{
    for (; step && spend(monitor, 1); step = step->next) {
        if (step->kind == STEP_SCAN)
            return run_scan(monitor, step);
        if (!holds(monitor, step))
            return false;
    }
    return true;
}

struct value monitor_evaluate(struct monitor *monitor, const struct step *plan,
                              const struct event *request, const char **ret_error)
{
    arena_reset(&monitor->scratch);
    monitor->request = request;
    monitor->steps_left = STEPS_MAX;
    monitor->fault = NULL;
    bool block_holds = run(monitor, plan);
    *ret_error = monitor->fault;
    return monitor->fault ? NO_VALUE : value_of_bool(block_holds);
}
