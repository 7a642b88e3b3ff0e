#include "policy/temporal/plan.h"

/* Where a formula stands, and the chain that its steps are added to. */
struct site {
    struct monitor *monitor;
    struct monitored_rule *owner;
    const struct point *at;
    int64_t horizon_ns; /* how far back `at` can be */
    variable_set bound;
    struct step **tail;
};

struct conjuncts {
    const struct node **items;
    size_t count;
};

static void compile(struct site *site, const struct node *node);

static struct step *add_step(struct site *site, enum step_kind kind)
{
    struct step *step = ARENA_NEW(&site->monitor->arena, struct step);
    step->kind = kind;
    step->at = site->at;
    *site->tail = step;
    site->tail = &step->next;
    return step;
}

static struct site branch(const struct site *site, struct step **chain)
{
    struct site inner = *site;
    inner.tail = chain;
    return inner;
}

static struct site add_test(struct site *site, bool must_succeed)
{
    struct step *step = add_step(site, STEP_TEST);
    step->test.must_succeed = must_succeed;
    return branch(site, &step->test.chain);
}

static bool is_now(const struct site *site)
{
    return site->at == &site->monitor->now;
}

static bool is_request(const struct node *node)
{
    return node->kind >= NODE_PRINCIPAL && node->kind <= NODE_CONTEXT;
}

static bool looks_beyond_event(const struct node *node)
{
    return is_request(node) || node_is_past_operator(node) || node_is_aggregate(node) ||
           node->kind == NODE_TIMEPOINT;
}

static bool depends_on_time(const struct node *node)
{
    return node_is_past_operator(node) || node->kind == NODE_PREDICATE ||
           node->kind == NODE_TIMEPOINT;
}

static bool uses_only(const struct node *node, variable_set allowed)
{
    return (variables_free(node) & ~allowed) == 0;
}

static const struct path *channel_path(struct monitor *monitor, struct channel *channel,
                                       struct slice name)
{
    struct path *path = map_find(&channel->paths_by_name, name);
    if (!path) {
        path = ARENA_NEW(&monitor->arena, struct path);
        map_insert(&channel->paths_by_name, &path->entry, name);
        *ARENA_APPEND(&monitor->arena, channel->paths, channel->path_count) = path;
    }
    return path;
}

static enum term_role role_of(const struct node *term, variable_set bound, variable_set columns)
{
    if (term->kind == NODE_WILDCARD)
        return TERM_PRESENT;
    if (uses_only(term, columns) && !node_contains(term, is_request))
        return TERM_LOCAL;
    if (uses_only(term, bound))
        return TERM_KEY;
    return term->kind == NODE_VARIABLE ? TERM_COLUMN : TERM_CHECKED;
}

static struct predicate compile_predicate(struct site *site, const struct node *node)
{
    struct monitor *monitor = site->monitor;
    struct predicate predicate = { .channel = monitor_channel(monitor, node),
                                   .patterns =
                                       ARENA_ARRAY(&monitor->arena, struct pattern, node->count),
                                   .pattern_count = node->count };
    for (size_t i = 0; i < node->count; i++) {
        const struct node *field = node->children[i], *term = field->children[0];
        enum term_role role = role_of(term, site->bound, predicate.columns);
        predicate.patterns[i] =
            (struct pattern){ channel_path(monitor, predicate.channel, field->name), term, role };
        predicate.columns |= role == TERM_COLUMN ? variable_bit(term) : 0;
        predicate.has_checks |= role == TERM_CHECKED;
    }
    site->bound |= predicate.columns;
    return predicate;
}

/* `anchor` is a predicate, or NULL to scan all events. */
static struct table_scan *add_scan(struct site *site, const struct node *anchor, enum reach reach,
                                   int64_t window_ns)
{
    struct monitor *monitor = site->monitor;
    struct source *source = ARENA_NEW(&monitor->arena, struct source);
    source->owner = site->owner;
    source->ordinal = site->owner->table_count++;
    source->table = source->edge =
        (struct table){ .horizon_ns = saturating_add(site->horizon_ns, window_ns),
                        .bytes_used = &monitor->bytes_used };
    if (anchor)
        source->predicate = compile_predicate(site, anchor);
    struct channel *channel = anchor ? source->predicate.channel : &monitor->every_event;
    *ARENA_APPEND(&monitor->arena, channel->sources, channel->source_count) = source;

    struct table_scan *scan = ARENA_NEW(&monitor->arena, struct table_scan);
    *scan = (struct table_scan){ .source = source, .reach = reach, .window_ns = window_ns };
    add_step(site, STEP_SCAN)->scan = scan;
    return scan;
}

/* Every variable has a slot of its own, so `exists` needs no step. */
static void flatten(struct arena *arena, const struct node *node, struct conjuncts *conjuncts)
{
    if (node->kind == NODE_EXISTS)
        flatten(arena, node->children[0], conjuncts);
    else if (node->kind == NODE_AND)
        for (size_t i = 0; i < node->count; i++)
            flatten(arena, node->children[i], conjuncts);
    else
        *ARENA_APPEND(arena, conjuncts->items, conjuncts->count) = node;
}

/* Compiles the conjuncts that no event affects, and takes out the anchor. Both leave a NULL. */
static const struct node *hoist(struct site *site, struct conjuncts conjuncts)
{
    const struct node *anchor = NULL;
    for (size_t i = 0; i < conjuncts.count; i++) {
        const struct node **item = &conjuncts.items[i];
        if (!anchor && (*item)->kind == NODE_PREDICATE)
            anchor = take_ptr(item);
        else if (!node_contains(*item, depends_on_time) && uses_only(*item, site->bound))
            compile(site, take_ptr(item));
    }
    return anchor;
}

/* Adds the steps that visit each event in reach at which `operand` holds, the latest first. */
static struct table_scan *compile_operand(struct site *site, const struct node *operand,
                                          enum reach reach, int64_t window_ns)
{
    struct conjuncts conjuncts = { 0 };
    flatten(&site->monitor->scratch, operand, &conjuncts);
    struct table_scan *scan = add_scan(site, hoist(site, conjuncts), reach, window_ns);
    struct source *source = scan->source;

    struct site on_arrival = branch(site, &source->filter), per_row = *site;
    on_arrival.at = &site->monitor->now;
    on_arrival.bound = source->predicate.columns;
    per_row.at = &scan->at;
    per_row.horizon_ns = source->table.horizon_ns;
    source->table.keeps_latest_only = is_now(site) && reach == REACH_WINDOW;
    for (size_t i = 0; i < conjuncts.count; i++) {
        const struct node *item = conjuncts.items[i];
        if (!item)
            continue;
        bool is_local =
            !node_contains(item, looks_beyond_event) && uses_only(item, source->predicate.columns);
        compile(is_local ? &on_arrival : &per_row, item);
        if (!is_local && node_contains(item, depends_on_time))
            source->table.keeps_latest_only = false;
    }
    site->tail = per_row.tail;
    site->bound = per_row.bound;
    return scan;
}

static const struct node *negation_of(struct arena *arena, const struct node *node)
{
    if (node->kind == NODE_NOT)
        return node->children[0];
    struct node *negation = node_new(arena, NODE_NOT, node->offset);
    node_add(arena, negation, (struct node *)node);
    return negation;
}

/* A left side that reads none of the right side's variables is settled once for all rows. */
static void compile_left(struct site *site, const struct node *left, struct table_scan *right,
                         variable_set bound_before)
{
    if (left->kind == NODE_AND) {
        for (size_t i = 0; i < left->count; i++)
            compile_left(site, left->children[i], right, bound_before);
        return;
    }
    struct arena *arena = &site->monitor->arena;
    const struct node *failure = negation_of(arena, left);
    if (!uses_only(left, bound_before)) {
        struct site unbroken = add_test(site, false);
        compile_operand(&unbroken, failure, REACH_WINDOW, right->window_ns)->after = &right->at;
        return;
    }
    struct breaker *breaker = ARENA_APPEND(arena, right->breakers, right->breaker_count);
    struct site search = branch(site, &breaker->chain);
    search.bound = bound_before;
    breaker->found = &compile_operand(&search, failure, REACH_WINDOW, right->window_ns)->at;
}

static void compile_past(struct site *site, const struct node *node)
{
    struct monitor *monitor = site->monitor;
    int64_t seconds = node->children[0]->value.number;
    int64_t window_ns = seconds > INT64_MAX / SECOND_NS ? INT64_MAX : seconds * SECOND_NS;
    variable_set bound_before = site->bound;
    struct table_scan *scan =
        compile_operand(site, node->children[1],
                        node->kind == NODE_PREVIOUS ? REACH_PREVIOUS : REACH_WINDOW, window_ns);
    if (node->kind == NODE_SINCE)
        compile_left(site, node->children[2], scan, bound_before);
    if (node->kind == NODE_PREVIOUS &&
        scan->source->table.horizon_ns > monitor->previous_horizon_ns)
        monitor->previous_horizon_ns = scan->source->table.horizon_ns;
}

/* Recognises a chain that is one scan with nothing to test row by row. */
static void find_shortcut(struct aggregate *aggregate)
{
    const struct step *step = aggregate->chain;
    while (step->kind == STEP_TEST || step->kind == STEP_COMPARE)
        step = step->next;
    if (step->kind != STEP_SCAN)
        return;
    struct table_scan *scan = step->scan;
    struct source *source = scan->source;
    variable_set columns = source->predicate.columns;
    if (source->predicate.has_checks ||
        (aggregate->summed && !uses_only(aggregate->summed, columns)))
        return;

    step = step->next;
    if (step->kind == STEP_STAMP && step->at == &scan->at && step->next->kind == STEP_COLLECT &&
        (aggregate->variables >> step->slot & 1))
        scan->shortcut = SHORTCUT_ROWS;
    else if (step->kind == STEP_COLLECT && source->table.keeps_latest_only &&
             scan->breaker_count == 0 && aggregate->variables == columns)
        scan->shortcut = SHORTCUT_TUPLES;
    scan->aggregate = aggregate;
    source->summed = aggregate->summed;
}

static struct operand compile_side(const struct site *site, const struct node *term)
{
    if (!node_is_aggregate(term))
        return (struct operand){ term, NULL };
    struct aggregate *aggregate = ARENA_NEW(&site->monitor->arena, struct aggregate);
    aggregate->variables = variables_declared(term);
    aggregate->summed = term->kind == NODE_SUM ? term->children[term->count - 1] : NULL;
    struct site body = branch(site, &aggregate->chain);
    compile(&body, term->children[0]);
    add_step(&body, STEP_COLLECT)->aggregate = aggregate;
    find_shortcut(aggregate);
    return (struct operand){ term, aggregate };
}

static void compile_comparison(struct site *site, const struct node *node)
{
    variable_set assigned = variables_generated(node) & ~site->bound;
    struct step *step = add_step(site, assigned ? STEP_ASSIGN : STEP_COMPARE);
    if (assigned) {
        bool is_on_left = node->children[0]->kind == NODE_VARIABLE;
        step->slot = node->children[!is_on_left]->slot;
        step->comparison.sides[0] = compile_side(site, node->children[is_on_left]);
        site->bound |= assigned;
        return;
    }
    step->comparison.op = node->kind;
    for (size_t i = 0; i < 2; i++)
        step->comparison.sides[i] = compile_side(site, node->children[i]);
}

/* What gives no variable a value becomes a test, so that the rest of the chain runs only once. */
static void compile_loop(struct site *site, const struct node *node)
{
    struct site test;
    if ((variables_generated(node) & ~site->bound) == 0) {
        test = add_test(site, true);
        site = &test;
    }
    if (node->kind == NODE_EXISTS)
        compile(site, node->children[0]);
    else
        compile_past(site, node);
}

static void compile(struct site *site, const struct node *node)
{
    if (node->kind == NODE_AND) {
        for (size_t i = 0; i < node->count; i++)
            compile(site, node->children[i]);
    } else if (node->kind == NODE_NOT) {
        struct site inner = add_test(site, false);
        compile(&inner, node->children[0]);
    } else if (node->kind == NODE_PREDICATE && is_now(site)) {
        struct step *step = add_step(site, STEP_MATCH);
        step->predicate = compile_predicate(site, node);
    } else if (node->kind == NODE_PREDICATE) {
        add_scan(site, node, REACH_SAME, 0);
    } else if (node->kind == NODE_TIMEPOINT) {
        const struct node *variable = node->children[0];
        add_step(site, uses_only(variable, site->bound) ? STEP_AT : STEP_STAMP)->slot =
            variable->slot;
        site->bound |= variable_bit(variable);
    } else if (node_is_comparison(node)) {
        compile_comparison(site, node);
    } else {
        compile_loop(site, node);
    }
}

const struct step *plan_compile(struct monitor *monitor, struct monitored_rule *owner,
                                const struct node *block)
{
    struct step *plan = NULL;
    struct site site = { monitor, owner, &monitor->now, 0, 0, &plan };
    compile(&site, block->children[0]);
    arena_reset(&monitor->scratch);
    return plan;
}
