#include "supervisor/records/trace.h"

#include <stdatomic.h>

#include "lib/base/random.h"
#include "lib/base/slice.h"
#include "lib/base/text.h"

enum {
    FLAG_SAMPLED = 1,
    FLAG_RANDOM_TRACE_ID = 2,
    VERSION_INVALID = 0xff,
};

void trace_ids_init(struct trace_ids *ids)
{
    atomic_init(&ids->counter, 0);
    random_bytes(ids->keys, sizeof(ids->keys));
}

/* SplitMix64's mixing, which maps distinct numbers to distinct numbers. */
static uint64_t scramble(uint64_t n)
{
    n = (n ^ n >> 30) * 0xbf58476d1ce4e5b9;
    n = (n ^ n >> 27) * 0x94d049bb133111eb;
    return n ^ n >> 31;
}

static struct trace_position new_root(struct trace_ids *ids)
{
    uint64_t step = atomic_fetch_add(&ids->counter, 1) * 0x9e3779b97f4a7c15;
    uint64_t trace[] = { scramble(step + ids->keys[0]), scramble(step + ids->keys[1]) };
    uint64_t span = scramble(step + ids->keys[2]);
    struct trace_position root = { .flags = FLAG_SAMPLED | FLAG_RANDOM_TRACE_ID };
    memcpy(root.trace_id, trace, sizeof(root.trace_id));
    memcpy(root.span_id, &span, sizeof(root.span_id));
    return root;
}

struct trace_position trace_child(struct trace_ids *ids, const struct trace_position *parent)
{
    struct trace_position child = new_root(ids);
    memcpy(child.trace_id, parent->trace_id, sizeof(child.trace_id));
    memcpy(child.parent_id, parent->span_id, sizeof(child.parent_id));
    child.has_parent = true;
    child.flags = (parent->flags & FLAG_RANDOM_TRACE_ID) | FLAG_SAMPLED;
    return child;
}

static bool take_lowercase_hex(struct slice *in, uint8_t *bytes, size_t count)
{
    struct slice digits;
    if (!slice_take(in, count * 2, &digits))
        return false;
    for (size_t i = 0; i < digits.len; i++) {
        uint8_t digit = digits.ptr[i];
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f'))
            return false;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | hex_digit_value(digit));
    }
    return true;
}

static bool take_id(struct slice *in, uint8_t *id, size_t count)
{
    static const uint8_t zeros[16];
    return slice_skip_prefix(in, "-") && take_lowercase_hex(in, id, count) &&
           memcmp(id, zeros, count) != 0;
}

/* W3C Trace Context, section 3.2: only a later version may have more fields. */
static bool parse_traceparent(struct slice in, struct trace_position *parent)
{
    uint8_t version = 0;
    return take_lowercase_hex(&in, &version, 1) && version != VERSION_INVALID &&
           take_id(&in, parent->trace_id, sizeof(parent->trace_id)) &&
           take_id(&in, parent->span_id, sizeof(parent->span_id)) && slice_skip_prefix(&in, "-") &&
           take_lowercase_hex(&in, &parent->flags, 1) &&
           (in.len == 0 || (version > 0 && slice_skip_prefix(&in, "-")));
}

struct trace_position trace_join(struct trace_ids *ids, const char *traceparent)
{
    struct trace_position parent = { 0 };
    if (!traceparent || !parse_traceparent(slice_of_string(traceparent), &parent))
        return new_root(ids);
    struct trace_position child = trace_child(ids, &parent);
    child.parent_is_remote = true;
    return child;
}
