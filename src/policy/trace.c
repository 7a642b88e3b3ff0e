#include "policy/trace.h"

#include "lib/base/text.h"
#include "policy/decide.h"
#include "policy/syntax/lexer.h"
#include "policy/temporal/monitor.h"

static struct value parse_value(struct lexer *lexer);

/* The opening bracket has been taken. */
static struct value parse_fields(struct lexer *lexer, const char *closer)
{
    struct field *fields = NULL;
    size_t count = 0;
    uint32_t offset = lexer->token.offset;
    for (bool more = !lexer_at(lexer, closer); more; more = lexer_list_continues(lexer, closer)) {
        struct slice name =
            lexer->token.kind == TOKEN_STRING ? lexer_string(lexer) : lexer_name(lexer);
        lexer_expect(lexer, ":");
        struct value value = parse_value(lexer);
        *ARENA_APPEND(lexer->arena, fields, count) = (struct field){ name, value };
    }
    lexer_expect(lexer, closer);
    struct value record = value_of_record(fields, count);
    for (size_t i = 1; i < count; i++)
        if (slice_equal(fields[i - 1].name, fields[i].name))
            lexer_fail(lexer, offset, "the field `%.*s` is given twice",
                       SLICE_FORMAT(fields[i].name));
    return record;
}

static struct value parse_set(struct lexer *lexer)
{
    struct value *items = NULL;
    size_t count = 0;
    for (bool more = !lexer_at(lexer, "]"); more; more = lexer_list_continues(lexer, "]")) {
        struct value item = parse_value(lexer);
        *ARENA_APPEND(lexer->arena, items, count) = item;
    }
    lexer_expect(lexer, "]");
    return value_of_set(items, count);
}

static struct value parse_named(struct lexer *lexer)
{
    uint32_t offset = lexer->token.offset;
    struct slice name = lexer_path(lexer, "::");
    if (slice_is_one_of(name, "true false"))
        return value_of_bool(slice_is(name, "true"));
    const struct function *function = function_find(name);
    if (!function || function->method || !lexer_accept(lexer, "("))
        return lexer_entity(lexer, name);
    struct value text = value_of_bytes(VALUE_STRING, lexer_string(lexer));
    struct value value = function_call(function, &text, lexer->arena);
    if (!value.kind)
        lexer_fail(lexer, offset, "this is not a well-formed %s value", function->name);
    lexer_expect(lexer, ")");
    return value;
}

static struct value parse_value(struct lexer *lexer)
{
    struct value value = NO_VALUE;
    if (!lexer_enter(lexer))
        return value;
    if (lexer->token.kind == TOKEN_STRING)
        value = value_of_bytes(VALUE_STRING, lexer_string(lexer));
    else if (lexer->token.kind == TOKEN_NAME)
        value = parse_named(lexer);
    else if (lexer->token.kind == TOKEN_INTEGER || lexer_at(lexer, "-"))
        value = lexer_integer(lexer, lexer_accept(lexer, "-"));
    else if (lexer_accept(lexer, "{"))
        value = parse_fields(lexer, "}");
    else if (lexer_accept(lexer, "["))
        value = parse_set(lexer);
    else
        lexer_fail_unexpected(lexer, "a value");
    lexer_leave(lexer);
    return value;
}

static struct value parse_group(struct lexer *lexer)
{
    lexer_expect(lexer, "(");
    return parse_fields(lexer, ")");
}

static void parse_scope(struct lexer *lexer, struct event *event)
{
    uint32_t offset = lexer_take(lexer).offset;
    struct value scope = parse_group(lexer);
    event->principal = record_get(scope, slice_of_string("principal"));
    event->resource = record_get(scope, slice_of_string("resource"));
    if (scope.len != 2 || event->principal.kind != VALUE_ENTITY ||
        event->resource.kind != VALUE_ENTITY)
        lexer_fail(lexer, offset, "a scope has two entities, `principal` and `resource`");
}

/* A line with no scope is one of Box's own events, and gets what Box would give it. */
static void complete(struct event *event, struct arena *arena)
{
    struct value input = record_get(event->fields, slice_of_string("input"));
    struct event own = event_of_input(event->action, input, arena);
    event->principal = own.principal;
    event->resource = own.resource;
    if (event->context.len == 0)
        event->context = own.context;

    struct field *fields = ARENA_ARRAY(arena, struct field, event->fields.len + own.fields.len);
    size_t count = 0;
    for (; count < event->fields.len; count++)
        fields[count] = event->fields.fields[count];
    for (size_t i = 0; i < own.fields.len; i++)
        if (!record_get(event->fields, own.fields.fields[i].name).kind)
            fields[count++] = own.fields.fields[i];
    event->fields = value_of_record(fields, count);
}

static struct event parse_event(struct lexer *lexer)
{
    struct event event = { .context = value_of_record(NULL, 0) };
    bool has_scope = lexer_at(lexer, "scope");
    if (has_scope)
        parse_scope(lexer, &event);
    if (lexer_accept(lexer, "request_context"))
        event.context = parse_group(lexer);
    event.action = lexer_entity(lexer, lexer_path(lexer, "::"));
    lexer_expect(lexer, "::");
    event.kind = lexer_name(lexer);
    event.fields = parse_group(lexer);
    if (!has_scope)
        complete(&event, lexer->arena);
    return event;
}

static int64_t parse_time(struct lexer *lexer, int64_t earliest)
{
    lexer_expect(lexer, "@");
    uint32_t offset = lexer->token.offset;
    int64_t seconds = lexer_integer(lexer, false).number;
    if (seconds < earliest)
        lexer_fail(lexer, offset, "this event is earlier than the one before it");
    if (seconds > INT64_MAX / SECOND_NS)
        lexer_fail(lexer, offset, "this time is past the limit of %lld seconds",
                   (long long)(INT64_MAX / SECOND_NS));
    return seconds;
}

static void append_explanation(struct buffer *out, const struct decision *decision)
{
    if (decision->cause == CAUSE_FAULT) {
        buffer_append_string(out, " [fault: ");
        text_append_escaped(out, slice_of_string(decision->fault));
    } else if (decision->rule_count == 0) {
        buffer_append_string(out, " [default-deny");
    }
    for (size_t i = 0; i < decision->rule_count; i++) {
        const struct rule *rule = decision->rules[i];
        buffer_append_string(out, i > 0 ? ", " : rule->is_forbid ? " [forbid: " : " [permit: ");
        text_append_escaped(out, slice_of_string(rule->name));
    }
    buffer_append_byte(out, ']');
}

static void replay_events(struct policy *policy, struct lexer *lexer, bool explains,
                          struct buffer *out)
{
    int64_t seconds = 0;
    lexer_start(lexer, 0);
    for (size_t index = 0; lexer->token.kind != TOKEN_END; index++) {
        arena_reset(lexer->arena);
        seconds = parse_time(lexer, seconds);
        uint32_t offset = lexer->token.offset;
        struct event event = parse_event(lexer);
        if (lexer->failed)
            return;
        struct decision decision;
        if (!slice_is(event.kind, "request")) {
            const char *fault = monitor_observe(policy_monitor(policy), &event, seconds * SECOND_NS,
                                                &decision.stored);
            if (fault)
                lexer_fail(lexer, offset, "%s", fault);
            continue;
        }
        policy_decide_event(policy, &event, seconds * SECOND_NS, &decision);
        buffer_printf(out, "@%lld (time point %zu): %s", (long long)seconds, index,
                      decision.cause == CAUSE_PERMITTED ? "true" : "false");
        if (explains)
            append_explanation(out, &decision);
        buffer_append_byte(out, '\n');
    }
}

int trace_replay(struct policy *policy, const struct replay *replay, struct buffer *out,
                 struct error *err)
{
    AUTO_ARENA struct arena text_arena = { 0 }, event_arena = { 0 };
    struct report report = { 0 };
    struct lexer lexer = { .source = source_normalise(replay->text, &text_arena, &report),
                           .arena = &event_arena,
                           .report = &report };
    if (report.count == 0)
        replay_events(policy, &lexer, replay->explains, out);
    if (out->overflowed)
        return error_set(err, -EFBIG, "the results are larger than the limit of %zu MiB",
                         out->max_len / MIB);
    if (report.count == 0)
        return 0;
    AUTO_FREE char *text = report_describe(&report, "", replay->path, lexer.source);
    return error_set(err, -EINVAL, "trace file %s is refused: %s", replay->path, text);
}
