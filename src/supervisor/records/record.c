#include "supervisor/records/record.h"

#include "lib/base/clock.h"
#include "lib/otlp/emit.h"
#include "supervisor/records/attributes.h"
#include "supervisor/records/keys.h"

enum {
    /* SpanFlags in OTLP's trace.proto: the parent is known to be remote. */
    SPAN_FLAGS_REMOTE_PARENT = 0x300,
    USUAL_ATTRIBUTES_BYTES = 1000,
};

#define DECISION_EVENT "\"eventName\":\"" POLICY_KEY("decision") "\""

struct record record_begin(struct trace_position trace)
{
    struct record record = { .time_ns = clock_wall_ns(),
                             .trace = trace,
                             .attributes = buffer_with_limit(2 * RECORD_BYTES_MAX) };
    (void)buffer_reserve(&record.attributes, USUAL_ATTRIBUTES_BYTES);
    return record;
}

/* File permits come by the thousand, and the span of one would be alone in its trace. */
bool record_has_span(const struct record *record)
{
    return record->kind != RECORD_KIND_PERMIT || !record->concerns_a_file ||
           record->trace.has_parent;
}

const char *record_scope(enum record_kind kind)
{
    return kind == RECORD_KIND_CONTROL ? SCOPE_CONTROL : SCOPE_POLICY;
}

static const char *severity_fields(const struct record *record)
{
    if (record->kind == RECORD_KIND_DENIAL)
        return "\"severityNumber\":13,\"severityText\":\"deny\"," DECISION_EVENT;
    if (record->kind == RECORD_KIND_PERMIT)
        return "\"severityNumber\":9,\"severityText\":\"permit\"," DECISION_EVENT;
    return record->failed ? "\"severityNumber\":10,\"severityText\":\"refused\""
                          : "\"severityNumber\":10,\"severityText\":\"ok\"";
}

/* Leaves the list of attributes open. */
static void write_common_fields(const struct record *record, unsigned flags, uint64_t sequence,
                                struct buffer *out)
{
    emit_literal(out, ",\"traceId\":\"");
    emit_hex(out, slice_of(record->trace.trace_id, sizeof(record->trace.trace_id)));
    emit_literal(out, "\",\"spanId\":\"");
    emit_hex(out, slice_of(record->trace.span_id, sizeof(record->trace.span_id)));
    emit_literal(out, "\",\"flags\":");
    emit_unsigned(out, flags);
    emit_literal(out, ",\"attributes\":[");
    buffer_append(out, record->attributes.data, record->attributes.len);
    if (sequence > 0)
        attribute_add_integer(out, KEY_SEQUENCE, (int64_t)sequence);
}

static void write_parent_id(const struct record *record, struct buffer *out)
{
    emit_hex(out, slice_of(record->trace.parent_id, sizeof(record->trace.parent_id)));
}

void record_write_log(const struct record *record, uint64_t sequence, struct buffer *out)
{
    emit_literal(out, "{\"timeUnixNano\":\"");
    emit_signed(out, record->time_ns);
    emit_literal(out, "\",\"observedTimeUnixNano\":\"");
    emit_signed(out, record->time_ns);
    emit_literal(out, "\",");
    buffer_append_string(out, severity_fields(record));
    write_common_fields(record, record->trace.flags, sequence, out);
    if (record->trace.parent_is_remote) {
        emit_literal(out, ",{\"key\":\"" BOX_KEY_PREFIX "trace.parent_span_id\","
                          "\"value\":{\"stringValue\":\"");
        write_parent_id(record, out);
        emit_literal(out, "\"}}");
    }
    emit_literal(out, "]}");
}

void record_write_span(const struct record *record, uint64_t sequence, struct buffer *out)
{
    bool is_control = record->kind == RECORD_KIND_CONTROL;
    buffer_append_string(out, is_control ? "{\"name\":\"control " : "{\"name\":\"policy ");
    emit_string_content(out, slice_of(record->name, strnlen(record->name, ATTRIBUTE_BYTES_MAX)));
    emit_literal(out, "\",\"kind\":1,\"startTimeUnixNano\":\"");
    emit_signed(out, record->time_ns);
    emit_literal(out, "\",\"endTimeUnixNano\":\"");
    emit_signed(out, record->time_ns);
    if (record->trace.has_parent) {
        emit_literal(out, "\",\"parentSpanId\":\"");
        write_parent_id(record, out);
    }
    emit_literal(out, "\"");
    if (record->failed)
        buffer_printf(out, ",\"status\":{\"code\":2,\"message\":\"%s failed\"}",
                      is_control ? "control-plane operation" : "policy evaluation");
    unsigned remote = record->trace.parent_is_remote ? SPAN_FLAGS_REMOTE_PARENT : 0;
    write_common_fields(record, record->trace.flags | remote, sequence, out);
    emit_literal(out, "]}");
}
