/* Cedar's values. They are immutable and own nothing. Sets and records are kept sorted, so equal
 * values have equal structure. */
#pragma once

#include "lib/base/buffer.h"
#include "policy/arena.h"

/* The numbers are part of the stored history. */
enum value_kind {
    VALUE_NONE = 0, /* absent, unbound, or the result of an error */
    VALUE_BOOL = 1,
    VALUE_LONG = 2,
    VALUE_DECIMAL = 3,  /* in ten-thousandths */
    VALUE_DATETIME = 4, /* in milliseconds since the epoch */
    VALUE_DURATION = 5, /* in milliseconds */
    VALUE_STRING = 6,
    VALUE_ENTITY = 7, /* bytes: the type, a NUL, the id */
    VALUE_IP = 8,     /* bytes: the prefix length, then the address */
    VALUE_SET = 9,
    VALUE_RECORD = 10,
    VALUE_UNTYPED = 11, /* a tool's argument that does not fit its type; using it is a fault */
};

struct value {
    enum value_kind kind;
    uint32_t len; /* of bytes, items or fields */
    union {
        int64_t number;
        const uint8_t *bytes;
        const struct value *items;
        const struct field *fields;
    };
};

struct field {
    struct slice name;
    struct value value;
};

#define NO_VALUE ((struct value){ .kind = VALUE_NONE })

/* A required argument that a call lacks: absent to `has`, and untyped to every other use. */
#define MISSING_VALUE ((struct value){ .kind = VALUE_UNTYPED, .number = 1 })

static inline bool value_is_missing(struct value value)
{
    return value.kind == VALUE_UNTYPED && value.number == 1;
}

/* Initialisers from string literals. */
#define SLICE_INIT(text)                          \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }
#define ENTITY_INIT(type, id)                                  \
    {                                                          \
        .kind = VALUE_ENTITY, .len = sizeof(type "\0" id) - 1, \
        .bytes = (const uint8_t *)(type "\0" id)               \
    }

static inline struct value value_of_number(enum value_kind kind, int64_t number)
{
    return (struct value){ .kind = kind, .number = number };
}

static inline struct value value_of_bool(bool truth)
{
    return value_of_number(VALUE_BOOL, truth);
}

static inline struct value value_of_bytes(enum value_kind kind, struct slice bytes)
{
    return (struct value){ .kind = kind, .len = (uint32_t)bytes.len, .bytes = bytes.ptr };
}

static inline struct slice value_bytes(struct value value)
{
    return slice_of(value.bytes, value.len);
}

static inline bool value_holds_number(struct value value)
{
    return value.kind >= VALUE_BOOL && value.kind <= VALUE_DURATION;
}

static inline bool value_holds_bytes(struct value value)
{
    return value.kind >= VALUE_STRING && value.kind <= VALUE_IP;
}

/* These two sort their array in place, and keep it. A record's names must differ. */
struct value value_of_set(struct value *items, size_t count);
struct value value_of_record(struct field *fields, size_t count);

struct value value_of_entity(struct arena *arena, struct slice type, struct slice id);
struct slice entity_type(struct value entity);
struct slice entity_id(struct value entity);
/* Whether an entity type is `Action`, in any namespace. */
bool type_is_action(struct slice type);

/* Byte order, as strcmp() gives it. */
int name_compare(struct slice a, struct slice b);
/* For qsort(3) and bsearch(3): orders slices, or structs whose first member is one. */
int compare_leading_names(const void *a, const void *b);
int value_compare(struct value a, struct value b);

static inline bool value_equal(struct value a, struct value b)
{
    if (value_holds_bytes(a))
        return a.kind == b.kind && slice_equal(value_bytes(a), value_bytes(b));
    return value_compare(a, b) == 0;
}

bool set_contains(struct value set, struct value item);
/* No value if `record` lacks the field or is not a record. */
struct value record_get(struct value record, struct slice name);
/* The same for a dotted path. A path through an untyped value yields that value. */
struct value record_get_path(struct value record, struct slice path);
/* Whether no part of `value` is untyped. */
bool value_is_typed(struct value value);

/* Appends `text` as a Cedar string literal, quotes included, which is safe to show. Returns false
 * if `text` is not UTF-8, which no literal can spell. */
bool literal_append_string(struct buffer *out, struct slice text);
/* The same without quotes: as part of a string, or of a `like` pattern that matches it exactly. */
bool literal_append_string_part(struct buffer *out, struct slice text);
bool literal_append_pattern_part(struct buffer *out, struct slice text);
/* Type::"id" */
void literal_append_entity(struct buffer *out, struct value entity);
