#include "policy/type.h"

#include "lib/base/text.h"

enum {
    COMPARISON_STEPS_MAX = 100000
};

const struct type *type_of_kind(enum value_kind kind)
{
    static const struct type types[] = {
        [VALUE_BOOL] = { .kind = VALUE_BOOL, .name = "Bool" },
        [VALUE_LONG] = { .kind = VALUE_LONG, .name = "Long" },
        [VALUE_DECIMAL] = { .kind = VALUE_DECIMAL, .name = "decimal" },
        [VALUE_DATETIME] = { .kind = VALUE_DATETIME, .name = "datetime" },
        [VALUE_DURATION] = { .kind = VALUE_DURATION, .name = "duration" },
        [VALUE_STRING] = { .kind = VALUE_STRING, .name = "String" },
        [VALUE_IP] = { .kind = VALUE_IP, .name = "ipaddr" },
    };
    return &types[kind];
}

const char *kind_name(enum value_kind kind)
{
    return kind == VALUE_ENTITY   ? "an entity"
           : kind == VALUE_SET    ? "a set"
           : kind == VALUE_RECORD ? "a record"
                                  : type_of_kind(kind)->name;
}

struct type *type_of_record(struct arena *arena, struct attribute *attributes, size_t count)
{
    if (count > 1)
        qsort(attributes, count, sizeof(*attributes), compare_leading_names);
    struct type *type = ARENA_NEW(arena, struct type);
    *type =
        (struct type){ .kind = VALUE_RECORD, .attributes = attributes, .attribute_count = count };
    return type;
}

struct type *type_of_set(struct arena *arena, const struct type *element)
{
    struct type *type = ARENA_NEW(arena, struct type);
    *type = (struct type){ .kind = VALUE_SET, .element = element };
    return type;
}

struct type *type_of_entity(struct arena *arena, struct slice name)
{
    struct type *type = ARENA_NEW(arena, struct type);
    *type = (struct type){ .kind = VALUE_ENTITY, .name = arena_string(arena, name) };
    return type;
}

const struct attribute *type_attribute(const struct type *type, struct slice name)
{
    if (type->attribute_count == 0)
        return NULL;
    return bsearch(&name, type->attributes, type->attribute_count, sizeof(struct attribute),
                   compare_leading_names);
}

/* A server's types may share parts, so a small schema can unfold to a vast one. */
static bool equal_within(const struct type *a, const struct type *b, long *steps)
{
    if (a == b)
        return true;
    if (--*steps < 0 || a->kind != b->kind || a->attribute_count != b->attribute_count)
        return false;
    if (a->kind == VALUE_SET)
        return equal_within(a->element, b->element, steps);
    for (size_t i = 0; i < a->attribute_count; i++) {
        const struct attribute *left = &a->attributes[i], *right = &b->attributes[i];
        if (!slice_equal(left->name, right->name) || left->is_optional != right->is_optional ||
            !equal_within(left->type, right->type, steps))
            return false;
    }
    return a->kind != VALUE_ENTITY || text_equal(a->name, b->name);
}

bool type_equal(const struct type *a, const struct type *b)
{
    long steps = COMPARISON_STEPS_MAX;
    return equal_within(a, b, &steps);
}

void type_append(struct buffer *out, const struct type *type)
{
    if (type->kind == VALUE_SET) {
        buffer_append_string(out, "Set<");
        type_append(out, type->element);
        buffer_append_byte(out, '>');
    } else if (type->kind == VALUE_RECORD) {
        buffer_append_byte(out, '{');
        for (size_t i = 0; i < type->attribute_count && !out->overflowed; i++) {
            buffer_append_string(out, i ? ", " : " ");
            literal_append_string(out, type->attributes[i].name);
            buffer_append_string(out, type->attributes[i].is_optional ? "?: " : ": ");
            type_append(out, type->attributes[i].type);
        }
        buffer_append_string(out, type->attribute_count ? " }" : "}");
    } else {
        buffer_append_string(out, type->kind == VALUE_ENTITY ? type->name
                                                             : type_of_kind(type->kind)->name);
    }
}
