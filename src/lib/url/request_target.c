#include "lib/url/request_target.h"

#include "lib/http/head.h"
#include "lib/url/percent.h"

/* Escaping can triple a target. */
enum {
    TARGET_MAX = 4 * HTTP_HEAD_MAX
};

void request_target_done(struct request_target *target)
{
    buffer_done(&target->path);
    buffer_done(&target->query);
}

void url_path_remove_dots(struct buffer *out, struct slice path, bool merges_slashes)
{
    size_t root = out->len;
    slice_skip_prefix(&path, "/");
    for (bool is_last = false; !is_last;) {
        struct slice segment = path;
        is_last = !slice_take_until(&path, '/', &segment);
        if (slice_is(segment, "..")) {
            size_t len = out->len;
            while (len > root && out->data[--len] != '/')
                ;
            buffer_truncate(out, len);
        }
        bool is_dropped = slice_is(segment, ".") || slice_is(segment, "..") ||
                          (merges_slashes && segment.len == 0);
        if (!is_dropped || is_last)
            buffer_append_byte(out, '/');
        if (!is_dropped)
            buffer_append(out, segment.ptr, segment.len);
    }
}

bool request_target_parse(struct slice text, struct request_target *target)
{
    target->path = buffer_with_limit(TARGET_MAX);
    target->query = buffer_with_limit(TARGET_MAX);
    struct slice before;
    if (slice_take_until(&text, '#', &before))
        text = before;
    struct slice path = text;
    target->has_query = slice_take_until(&text, '?', &path);
    if (target->has_query)
        buffer_append(&target->query, text.ptr, text.len);

    AUTO_BUFFER struct buffer decoded = buffer_with_limit(TARGET_MAX);
    if (!percent_normalise(path, &decoded))
        return false;
    url_path_remove_dots(&target->path, buffer_slice(&decoded), false);
    return !target->path.overflowed && !target->query.overflowed;
}
