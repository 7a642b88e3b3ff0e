/* Field numbers and types are those of opentelemetry-proto's stable signals. */
#include "lib/otlp/schema.h"

#define DEFINE(name, ...)                                                  \
    static const struct otlp_field name##_fields[] = { __VA_ARGS__ };      \
    _Static_assert(ARRAY_LEN(name##_fields) <= FIELD_NUMBER_LIMIT, #name); \
    static const struct message_type name = { name##_fields, ARRAY_LEN(name##_fields) }

#define FIELD(number, name, type, traits) [number] = { name, TYPE_##type, traits, NULL }
#define ONE(number, name, type) FIELD(number, name, type, 0)
#define NESTED(number, name, message, traits) [number] = { name, TYPE_MESSAGE, traits, &(message) }
#define LIST(number, name, message, traits) NESTED(number, name, message, FIELD_REPEATED | (traits))
#define ATTRIBUTES(number, traits) \
    LIST(number, "attributes", key_value, FIELD_ATTRIBUTES | (traits))
#define DROPPED(number) ONE(number, "droppedAttributesCount", UINT32)
#define POINT_TIMES ONE(2, "startTimeUnixNano", FIXED64), ONE(3, "timeUnixNano", FIXED64)

/* A request, its resource entries and their scope entries differ between signals only in name. */
#define DEFINE_REQUEST(name, resources, scopes, items, item)                          \
    DEFINE(name##_scope, NESTED(1, "scope", scope, FIELD_ALWAYS),                     \
           LIST(2, items, item, FIELD_ALWAYS), ONE(3, "schemaUrl", STRING));          \
    DEFINE(name##_resource, NESTED(1, "resource", resource, FIELD_ALWAYS),            \
           LIST(2, scopes, name##_scope, FIELD_ALWAYS), ONE(3, "schemaUrl", STRING)); \
    DEFINE(name, LIST(1, resources, name##_resource, FIELD_RESOURCES))

/* clang-format off */
static const struct message_type any_value;

DEFINE(key_value,
    FIELD(KEY_VALUE_KEY, "key", STRING, FIELD_ALWAYS),
    NESTED(2, "value", any_value, FIELD_ALWAYS));
DEFINE(array_value, LIST(1, "values", any_value, 0));
DEFINE(key_value_list, LIST(1, "values", key_value, 0));
DEFINE(any_value,
    FIELD(1, "stringValue", STRING, FIELD_ONE_OF),
    FIELD(2, "boolValue", BOOL, FIELD_ONE_OF),
    FIELD(3, "intValue", INT64, FIELD_ONE_OF),
    FIELD(4, "doubleValue", DOUBLE, FIELD_ONE_OF),
    NESTED(5, "arrayValue", array_value, FIELD_ONE_OF),
    NESTED(6, "kvlistValue", key_value_list, FIELD_ONE_OF),
    FIELD(7, "bytesValue", BYTES, FIELD_ONE_OF));
DEFINE(scope,
    FIELD(1, "name", STRING, FIELD_SCOPE_NAME | FIELD_ALWAYS),
    ONE(2, "version", STRING),
    ATTRIBUTES(3, 0),
    DROPPED(4));
DEFINE(entity_ref,
    ONE(1, "schemaUrl", STRING),
    ONE(2, "type", STRING),
    FIELD(3, "idKeys", STRING, FIELD_REPEATED),
    FIELD(4, "descriptionKeys", STRING, FIELD_REPEATED));
DEFINE(resource,
    ATTRIBUTES(1, FIELD_STAMPED | FIELD_ALWAYS),
    DROPPED(2),
    LIST(3, "entityRefs", entity_ref, 0));

DEFINE(log_record,
    ONE(1, "timeUnixNano", FIXED64),
    ONE(2, "severityNumber", ENUM),
    ONE(3, "severityText", STRING),
    NESTED(5, "body", any_value, 0),
    ATTRIBUTES(6, FIELD_ALWAYS),
    DROPPED(7),
    ONE(8, "flags", FIXED32),
    ONE(9, "traceId", TRACE_ID),
    ONE(10, "spanId", SPAN_ID),
    ONE(11, "observedTimeUnixNano", FIXED64),
    ONE(12, "eventName", STRING));
DEFINE_REQUEST(logs, "resourceLogs", "scopeLogs", "logRecords", log_record);

DEFINE(span_event,
    ONE(1, "timeUnixNano", FIXED64),
    ONE(2, "name", STRING),
    ATTRIBUTES(3, 0),
    DROPPED(4));
DEFINE(span_link,
    ONE(1, "traceId", TRACE_ID),
    ONE(2, "spanId", SPAN_ID),
    ONE(3, "traceState", STRING),
    ATTRIBUTES(4, 0),
    DROPPED(5),
    ONE(6, "flags", FIXED32));
DEFINE(span_status,
    ONE(2, "message", STRING),
    ONE(3, "code", ENUM));
DEFINE(span,
    ONE(1, "traceId", TRACE_ID),
    ONE(2, "spanId", SPAN_ID),
    ONE(3, "traceState", STRING),
    ONE(4, "parentSpanId", SPAN_ID),
    ONE(5, "name", STRING),
    ONE(6, "kind", ENUM),
    ONE(7, "startTimeUnixNano", FIXED64),
    ONE(8, "endTimeUnixNano", FIXED64),
    ATTRIBUTES(9, FIELD_ALWAYS),
    DROPPED(10),
    LIST(11, "events", span_event, 0),
    ONE(12, "droppedEventsCount", UINT32),
    LIST(13, "links", span_link, 0),
    ONE(14, "droppedLinksCount", UINT32),
    NESTED(15, "status", span_status, 0),
    ONE(16, "flags", FIXED32));
DEFINE_REQUEST(traces, "resourceSpans", "scopeSpans", "spans", span);

DEFINE(exemplar,
    ONE(2, "timeUnixNano", FIXED64),
    FIELD(3, "asDouble", DOUBLE, FIELD_ONE_OF),
    ONE(4, "spanId", SPAN_ID),
    ONE(5, "traceId", TRACE_ID),
    FIELD(6, "asInt", SFIXED64, FIELD_ONE_OF),
    LIST(7, "filteredAttributes", key_value, FIELD_ATTRIBUTES));
DEFINE(number_point,
    POINT_TIMES,
    FIELD(4, "asDouble", DOUBLE, FIELD_ONE_OF),
    LIST(5, "exemplars", exemplar, 0),
    FIELD(6, "asInt", SFIXED64, FIELD_ONE_OF),
    ATTRIBUTES(7, 0),
    ONE(8, "flags", UINT32));
DEFINE(histogram_point,
    POINT_TIMES,
    ONE(4, "count", FIXED64),
    ONE(5, "sum", DOUBLE),
    FIELD(6, "bucketCounts", FIXED64, FIELD_REPEATED),
    FIELD(7, "explicitBounds", DOUBLE, FIELD_REPEATED),
    LIST(8, "exemplars", exemplar, 0),
    ATTRIBUTES(9, 0),
    ONE(10, "flags", UINT32),
    ONE(11, "min", DOUBLE),
    ONE(12, "max", DOUBLE));
DEFINE(buckets,
    ONE(1, "offset", SINT32),
    FIELD(2, "bucketCounts", UINT64, FIELD_REPEATED));
DEFINE(exponential_point,
    ATTRIBUTES(1, 0),
    POINT_TIMES,
    ONE(4, "count", FIXED64),
    ONE(5, "sum", DOUBLE),
    ONE(6, "scale", SINT32),
    ONE(7, "zeroCount", FIXED64),
    NESTED(8, "positive", buckets, 0),
    NESTED(9, "negative", buckets, 0),
    ONE(10, "flags", UINT32),
    LIST(11, "exemplars", exemplar, 0),
    ONE(12, "min", DOUBLE),
    ONE(13, "max", DOUBLE),
    ONE(14, "zeroThreshold", DOUBLE));
DEFINE(quantile,
    ONE(1, "quantile", DOUBLE),
    ONE(2, "value", DOUBLE));
DEFINE(summary_point,
    POINT_TIMES,
    ONE(4, "count", FIXED64),
    ONE(5, "sum", DOUBLE),
    LIST(6, "quantileValues", quantile, 0),
    ATTRIBUTES(7, 0),
    ONE(8, "flags", UINT32));
DEFINE(gauge, LIST(1, "dataPoints", number_point, 0));
DEFINE(sum,
    LIST(1, "dataPoints", number_point, 0),
    ONE(2, "aggregationTemporality", ENUM),
    ONE(3, "isMonotonic", BOOL));
DEFINE(histogram,
    LIST(1, "dataPoints", histogram_point, 0),
    ONE(2, "aggregationTemporality", ENUM));
DEFINE(exponential_histogram,
    LIST(1, "dataPoints", exponential_point, 0),
    ONE(2, "aggregationTemporality", ENUM));
DEFINE(summary, LIST(1, "dataPoints", summary_point, 0));
DEFINE(metric,
    ONE(1, "name", STRING),
    ONE(2, "description", STRING),
    ONE(3, "unit", STRING),
    NESTED(5, "gauge", gauge, FIELD_ONE_OF),
    NESTED(7, "sum", sum, FIELD_ONE_OF),
    NESTED(9, "histogram", histogram, FIELD_ONE_OF),
    NESTED(10, "exponentialHistogram", exponential_histogram, FIELD_ONE_OF),
    NESTED(11, "summary", summary, FIELD_ONE_OF),
    LIST(12, "metadata", key_value, FIELD_ATTRIBUTES));
DEFINE_REQUEST(metrics, "resourceMetrics", "scopeMetrics", "metrics", metric);
/* clang-format on */

const struct message_type *schema_request(enum otlp_signal signal)
{
    return signal == OTLP_LOGS ? &logs : signal == OTLP_TRACES ? &traces : &metrics;
}

enum protobuf_encoding schema_wire_type(enum field_type type)
{
    switch (type) {
    case TYPE_BOOL:
    case TYPE_ENUM:
    case TYPE_UINT32:
    case TYPE_SINT32:
    case TYPE_INT64:
    case TYPE_UINT64:
        return WIRE_VARINT;
    case TYPE_FIXED32:
        return WIRE_32_BITS;
    case TYPE_FIXED64:
    case TYPE_SFIXED64:
    case TYPE_DOUBLE:
        return WIRE_64_BITS;
    default:
        return WIRE_BYTES;
    }
}
