/* Cedar's types. A type owns nothing, and must not contain itself. */
#pragma once

#include "policy/value.h"

enum {
    TYPE_DEPTH_MAX = 64
};

struct type {
    /* VALUE_ENTITY also serves a schema that has no Cedar type: no JSON value fits it. */
    enum value_kind kind;
    bool is_union;    /* a record of optional choices: a JSON value fills each one that it fits */
    const char *name; /* of an entity type, with its namespace */
    const struct type *element;         /* of a set */
    const struct attribute *attributes; /* of a record, in strcmp() order */
    size_t attribute_count;
};

struct attribute {
    struct slice name;
    const struct type *type;
    bool is_optional;
    bool is_nullable; /* for an optional attribute, a JSON null then counts as absent */
};

/* The one type of a kind that needs no more than its kind: any but entity, set and record. */
const struct type *type_of_kind(enum value_kind kind);
/* For messages: "Long", "a set". */
const char *kind_name(enum value_kind kind);
/* Sorts `attributes` in place and keeps them. Their names must differ. */
struct type *type_of_record(struct arena *arena, struct attribute *attributes, size_t count);
struct type *type_of_set(struct arena *arena, const struct type *element);
struct type *type_of_entity(struct arena *arena, struct slice name);

/* NULL if `type` lacks it or is not a record. */
const struct attribute *type_attribute(const struct type *type, struct slice name);
/* Types too large to compare count as different. */
bool type_equal(const struct type *a, const struct type *b);

/* Appends the type on one line in the syntax of a .cedarschema, until `out` overflows. */
void type_append(struct buffer *out, const struct type *type);
