#include "policy/codec.h"
#include "policy/temporal/plan.h"

#define MEMORY_BYTES_MAX (1024 * MIB)
#define SWEEP_INTERVAL_NS SECOND_NS

struct monitor *monitor_new(void)
{
    struct monitor *monitor = NEW(struct monitor);
    monitor->previous_horizon_ns = -1;
    monitor->now.timepoint = -1;
    monitor->key = monitor->columns = monitor->body = buffer_with_limit(UNLIMITED);
    *ARENA_APPEND(&monitor->arena, monitor->channels, monitor->channel_count) =
        &monitor->every_event;
    return monitor;
}

static void channel_done(struct channel *channel)
{
    for (size_t i = 0; i < channel->source_count; i++) {
        table_done(&channel->sources[i]->table);
        table_done(&channel->sources[i]->edge);
    }
    map_done(&channel->paths_by_name);
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    for (size_t i = 0; i < monitor->channel_count; i++)
        channel_done(monitor->channels[i]);
    map_done(&monitor->channels_by_name);
    buffer_done(&monitor->key);
    buffer_done(&monitor->columns);
    buffer_done(&monitor->body);
    arena_done(&monitor->scratch);
    arena_done(&monitor->arena);
    free(monitor);
}

static struct slice channel_name(struct buffer *name, struct value action, struct slice kind)
{
    buffer_truncate(name, 0);
    value_encode(name, action);
    value_encode(name, value_of_bytes(VALUE_STRING, kind));
    return buffer_slice(name);
}

struct channel *monitor_channel(struct monitor *monitor, const struct node *predicate)
{
    struct slice name = channel_name(&monitor->key, predicate->value, predicate->name);
    struct channel *channel = map_find(&monitor->channels_by_name, name);
    if (!channel) {
        channel = ARENA_NEW(&monitor->arena, struct channel);
        map_insert(&monitor->channels_by_name, &channel->entry, arena_copy(&monitor->arena, name));
        *ARENA_APPEND(&monitor->arena, monitor->channels, monitor->channel_count) = channel;
    }
    return channel;
}

void monitor_add_rule(struct monitor *monitor, const struct rule *rule)
{
    if (rule->block_count == 0)
        return;
    struct monitored_rule *owner = ARENA_NEW(&monitor->arena, struct monitored_rule);
    owner->rule = rule;
    *ARENA_APPEND(&monitor->arena, monitor->rules, monitor->rule_count) = owner;
    for (size_t i = 0; i < rule->block_count; i++)
        rule->blocks[i]->plan = plan_compile(monitor, owner, rule->blocks[i]);
}

struct monitored_rule *const *monitor_rules(const struct monitor *monitor, size_t *ret_count)
{
    *ret_count = monitor->rule_count;
    return monitor->rules;
}

static bool may_match(const struct predicate *predicate, const struct event_filter *filter)
{
    for (size_t i = 0; filter && i < predicate->pattern_count; i++) {
        const struct pattern *pattern = &predicate->patterns[i];
        if (pattern->term->kind == NODE_LITERAL &&
            !filter->may_have(filter->context, pattern->path->entry.key, pattern->term->value))
            return false;
    }
    return true;
}

bool monitor_observes(const struct monitor *monitor, struct value action, const char *kind,
                      const struct event_filter *filter)
{
    AUTO_BUFFER struct buffer name = buffer_with_limit(UNLIMITED);
    const struct channel *channel =
        map_find(&monitor->channels_by_name, channel_name(&name, action, slice_of_string(kind)));
    for (size_t i = 0; channel && i < channel->source_count; i++)
        if (may_match(&channel->sources[i]->predicate, filter))
            return true;
    return monitor->every_event.source_count > 0 || monitor->previous_horizon_ns >= 0;
}

/* Raises *keep_ns to the horizon of each table that takes the latest event. */
static void offer(struct monitor *monitor, const struct channel *channel, int64_t *keep_ns,
                  bool *is_replaceable)
{
    for (size_t i = 0; channel && i < channel->source_count; i++) {
        const struct table *table = &channel->sources[i]->table;
        if (!source_offer(monitor, channel->sources[i]))
            continue;
        *is_replaceable &= table->keeps_latest_only;
        if (table->horizon_ns > *keep_ns)
            *keep_ns = table->horizon_ns;
    }
}

/* Returns how long the event must be kept, or -1. */
static int64_t take(struct monitor *monitor, const struct channel *channel, struct point at,
                    bool *ret_is_replaceable)
{
    monitor->now = at;
    monitor->channel = channel;
    int64_t keep_ns = monitor->previous_horizon_ns;
    *ret_is_replaceable = true;
    offer(monitor, channel, &keep_ns, ret_is_replaceable);
    offer(monitor, &monitor->every_event, &keep_ns, ret_is_replaceable);
    return keep_ns;
}

static void sweep(const struct channel *channel, int64_t now_ns)
{
    for (size_t i = 0; i < channel->source_count; i++) {
        table_sweep(&channel->sources[i]->table, now_ns);
        table_sweep(&channel->sources[i]->edge, now_ns);
    }
}

static bool has_room(struct monitor *monitor, int64_t now_ns)
{
    if (monitor->bytes_used > MEMORY_BYTES_MAX &&
        now_ns - monitor->last_sweep_ns >= SWEEP_INTERVAL_NS) {
        monitor->last_sweep_ns = now_ns;
        for (size_t i = 0; i < monitor->channel_count; i++)
            sweep(monitor->channels[i], now_ns);
    }
    return monitor->bytes_used <= MEMORY_BYTES_MAX;
}

const char *monitor_suppose(struct monitor *monitor, const struct event *event)
{
    if (monitor->rule_count == 0)
        return NULL;
    const struct channel *channel = monitor->channel = map_find(
        &monitor->channels_by_name, channel_name(&monitor->key, event->action, event->kind));
    for (size_t i = 0; channel && i < channel->path_count; i++) {
        struct path *path = channel->paths[i];
        path->value = record_get_path(event->fields, path->entry.key);
        if (!value_is_typed(path->value))
            return "a temporal rule matches on an argument that does not fit its declared type";
    }
    return NULL;
}

const char *monitor_observe(struct monitor *monitor, const struct event *event, int64_t time_ns,
                            struct stored_event *stored)
{
    *stored = (struct stored_event){ .timepoint = monitor->now.timepoint + 1, .time_ns = time_ns };
    if (monitor->rule_count == 0 || monitor->lasting_fault)
        return monitor->lasting_fault;
    /* An outcome is taken regardless: it has happened, and a rule may forbid what follows. */
    if (!has_room(monitor, time_ns) && slice_is(event->kind, "request"))
        return "the events in the rules' windows fill the limit of 1 GiB";

    const char *fault = monitor_suppose(monitor, event);
    if (fault)
        return fault;
    const struct channel *channel = monitor->channel;
    arena_reset(&monitor->scratch);
    int64_t keep_ns = take(monitor, channel, (struct point){ stored->timepoint, time_ns },
                           &stored->is_replaceable);
    if (keep_ns < 0)
        return NULL;

    struct buffer *body = &monitor->body;
    channel_name(body, event->action, event->kind);
    for (size_t i = 0; channel && i < channel->path_count; i++) {
        if (!channel->paths[i]->value.kind)
            continue;
        value_encode(body, value_of_bytes(VALUE_STRING, channel->paths[i]->entry.key));
        value_encode(body, channel->paths[i]->value);
    }
    stored->expiry_ns = saturating_add(time_ns, keep_ns);
    stored->body = buffer_slice(body);
    return NULL;
}

const char *monitor_look_ahead(struct monitor *monitor, const struct event *event, int64_t time_ns)
{
    monitor->now = (struct point){ monitor->now.timepoint + 1, time_ns };
    return monitor->lasting_fault ?: monitor_suppose(monitor, event);
}

void monitor_look_back(struct monitor *monitor)
{
    monitor->now.timepoint--;
}

const char *monitor_restore(struct monitor *monitor, const struct stored_event *stored)
{
    if (stored->timepoint <= monitor->now.timepoint || stored->time_ns < monitor->now.time_ns)
        return "its events are out of order";
    struct arena *scratch = &monitor->scratch;
    arena_reset(scratch);
    struct slice rest = stored->body;
    struct value action = value_decode(&rest, scratch), kind = value_decode(&rest, scratch);
    if (action.kind != VALUE_ENTITY || kind.kind != VALUE_STRING)
        return "an event is malformed";
    const struct channel *channel = map_find(
        &monitor->channels_by_name, slice_of(stored->body.ptr, stored->body.len - rest.len));

    for (size_t i = 0; channel && i < channel->path_count; i++)
        channel->paths[i]->value = NO_VALUE;
    while (channel && rest.len > 0) {
        struct value name = value_decode(&rest, scratch), value = value_decode(&rest, scratch);
        if (name.kind != VALUE_STRING || !value.kind)
            return "an event is malformed";
        struct path *path = map_find(&channel->paths_by_name, value_bytes(name));
        if (path)
            path->value = value;
    }
    bool is_replaceable;
    take(monitor, channel, (struct point){ stored->timepoint, stored->time_ns }, &is_replaceable);
    return NULL;
}

void monitor_resume(struct monitor *monitor, int64_t timepoint)
{
    monitor->now.timepoint = timepoint - 1;
}
