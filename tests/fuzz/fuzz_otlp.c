/* A workload's export request. The first byte chooses the signal and the encoding. What comes out
 * is one line of JSON that never passes for Box's own, and is a fixed point of the conversion. */
#include <jansson.h>

#include "cli/log/line.h"
#include "fuzz.h"
#include "gateway/otlp/payload.h"
#include "gateway/otlp/retry_after.h"
#include "lib/base/memory.h"

static const struct otlp_origin origin = { "box", "0123456789abcdef0123456789abcdef" };

static void refuse_decision(void *context, const struct logged_decision *decision)
{
    (void)context;
    REQUIRE(!decision);
}

static bool is_string_with_prefix(const json_t *value, const char *prefix)
{
    return json_is_string(value) && text_starts_with(json_string_value(value), prefix);
}

static size_t count_box_attributes(const json_t *holder)
{
    size_t count = 0, i;
    const json_t *attribute;
    json_array_foreach(json_object_get(holder, "attributes"), i, attribute) count +=
        is_string_with_prefix(json_object_get(attribute, "key"), BOX_KEY_PREFIX);
    return count;
}

static void check_scope(const json_t *entry, const struct otlp_names *names)
{
    const json_t *scope = json_object_get(entry, "scope"), *item;
    REQUIRE(!is_string_with_prefix(json_object_get(scope, "name"), BOX_SCOPE_PREFIX));
    REQUIRE(count_box_attributes(scope) == 0);
    size_t i;
    json_array_foreach(json_object_get(entry, names->items), i, item)
        REQUIRE(count_box_attributes(item) == 0);
}

/* Jansson is the independent reader. */
static void check_with_jansson(struct slice line, const struct otlp_names *names)
{
    json_error_t error;
    json_t *root =
        json_loadb((const char *)line.ptr, line.len,
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    REQUIRE(root);
    size_t i, k;
    const json_t *resource, *scope;
    json_array_foreach(json_object_get(root, names->resources), i, resource)
    {
        REQUIRE(count_box_attributes(json_object_get(resource, "resource")) == 3);
        json_array_foreach(json_object_get(resource, names->scopes), k, scope)
            check_scope(scope, names);
    }
    json_decref(root);
}

void fuzz(struct slice input)
{
    /* The same bytes, as parts of a collector's answer. */
    AUTO_FREE char *header = string_copy_n((const char *)input.ptr, input.len);
    REQUIRE(otlp_count_rejected(input) >= 0 && retry_after_ms(header, 0) >= 0);

    struct slice choice;
    if (!slice_take(&input, 1, &choice))
        return;
    struct payload payload = { .signal = (*choice.ptr & 3) % OTLP_SIGNAL_COUNT,
                               .is_json = *choice.ptr & 4,
                               .is_gzipped = *choice.ptr & 8,
                               .body = input };
    AUTO_OUTPUT(line);
    if (payload_to_line(&payload, &origin, &line) < 0 || line.len == 0)
        return;
    REQUIRE(memchr(line.data, '\n', line.len) == &line.data[line.len - 1]);
    check_with_jansson(buffer_slice(&line), otlp_names(payload.signal));
    REQUIRE(line_read_decisions(buffer_slice(&line), NULL, refuse_decision, NULL));

    struct payload returned = { payload.signal, .is_json = true, .body = buffer_slice(&line) };
    AUTO_OUTPUT(again);
    REQUIRE(payload_to_line(&returned, &origin, &again) == 0);
    REQUIRE(same_content(&line, &again));
}
