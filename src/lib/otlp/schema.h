/* OTLP's messages as tables, which drive the conversion in both directions. */
#pragma once

#include <stddef.h>

#include "lib/otlp/signal.h"

enum field_type {
    TYPE_NONE,
    TYPE_MESSAGE,
    TYPE_STRING,
    TYPE_BYTES,
    TYPE_TRACE_ID, /* bytes, but in hex in OTLP/JSON */
    TYPE_SPAN_ID,
    TYPE_BOOL,
    TYPE_ENUM,
    TYPE_UINT32,
    TYPE_SINT32,
    TYPE_FIXED32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_FIXED64,
    TYPE_SFIXED64,
    TYPE_DOUBLE,
};

enum field_trait {
    FIELD_REPEATED = 1 << 0,
    FIELD_ONE_OF = 1 << 1, /* no message has two such groups */
    FIELD_ALWAYS = 1 << 2, /* written to JSON even when absent: readers iterate it unguarded */
    /* The fields that anti-forgery acts on. */
    FIELD_ATTRIBUTES = 1 << 3,
    FIELD_STAMPED = 1 << 4,
    FIELD_SCOPE_NAME = 1 << 5,
    FIELD_RESOURCES = 1 << 6,
};

enum {
    FIELD_NUMBER_LIMIT = 17,
    KEY_VALUE_KEY = 1,
};

struct message_type;

struct otlp_field {
    const char *name; /* in JSON */
    enum field_type type;
    unsigned traits;
    const struct message_type *message;
};

struct message_type {
    const struct otlp_field *fields; /* by number, with gaps of TYPE_NONE */
    size_t field_count;
};

const struct message_type *schema_request(enum otlp_signal signal);

enum protobuf_encoding {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
};

enum protobuf_encoding schema_wire_type(enum field_type type);

static inline size_t schema_id_bytes(enum field_type type)
{
    return type == TYPE_TRACE_ID ? 16 : 8;
}
