#include "examiner/git_index.h"

#include <sha1.h>
#include <sha2.h>

#include "lib/base/buffer.h"

enum {
    STATUS_BYTES = 40, /* times, numbers, mode, owner and size */
    FLAG_EXTENDED = 0x40,
    PATH_BYTES_MAX = 65536,
};

/* Version 4 writes how much of the previous path to drop, seven bits to a byte, then what to add.
 */
static bool take_dropped_len(struct slice *rest, size_t *ret)
{
    struct slice byte;
    for (size_t len = 0; len <= PATH_BYTES_MAX && slice_take(rest, 1, &byte);) {
        *ret = len | (byte.ptr[0] & 0x7f);
        if (!(byte.ptr[0] & 0x80))
            return true;
        len = (*ret + 1) << 7;
    }
    return false;
}

static bool take_entry(struct slice *rest, bool is_packed, size_t id_len, struct buffer *path,
                       struct slice *id)
{
    size_t len_before = rest->len, dropped_len = path->len;
    struct slice skipped, flags, name;
    if (!slice_take(rest, STATUS_BYTES, &skipped) || !slice_take(rest, id_len, id) ||
        !slice_take(rest, 2, &flags) ||
        !slice_take(rest, flags.ptr[0] & FLAG_EXTENDED ? 2 : 0, &skipped) ||
        (is_packed && !take_dropped_len(rest, &dropped_len)) || dropped_len > path->len ||
        !slice_take_until(rest, '\0', &name))
        return false;
    buffer_truncate(path, path->len - dropped_len);
    return buffer_append(path, name.ptr, name.len) &&
           slice_take(rest, is_packed ? 0 : (8 - (len_before - rest->len) % 8) % 8, &skipped);
}

static uint32_t take_number(struct slice *rest)
{
    uint32_t number = 0;
    struct slice byte;
    for (int i = 0; i < 4 && slice_take(rest, 1, &byte); i++)
        number = number << 8 | byte.ptr[0];
    return number;
}

bool git_index_find(struct slice index, size_t id_len, const char *path, struct slice *ret_id)
{
    if (!slice_skip_prefix(&index, "DIRC"))
        return false;
    uint32_t version = take_number(&index), count = take_number(&index);
    AUTO_BUFFER struct buffer name = buffer_with_limit(PATH_BYTES_MAX);
    for (; version >= 2 && version <= 4 && count > 0; count--) {
        if (!take_entry(&index, version == 4, id_len, &name, ret_id))
            return false;
        if (slice_is(buffer_slice(&name), path))
            return true;
    }
    return false;
}

static bool is_id_of(struct slice id, struct slice content)
{
    AUTO_BUFFER struct buffer object = buffer_with_limit(content.len + KIB);
    buffer_printf(&object, "blob %zu%c", content.len, '\0');
    buffer_append(&object, content.ptr, content.len);
    uint8_t digest[GIT_SHA256_BYTES];
    if (id.len == GIT_SHA1_BYTES) {
        SHA1_CTX context;
        SHA1Init(&context);
        SHA1Update(&context, object.data, object.len);
        SHA1Final(digest, &context);
        return slice_equal(id, slice_of(digest, GIT_SHA1_BYTES));
    }
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, object.data, object.len);
    SHA256Final(digest, &context);
    return slice_equal(id, slice_of(digest, GIT_SHA256_BYTES));
}

bool git_id_matches(struct slice id, struct slice content)
{
    if (is_id_of(id, content))
        return true;
    AUTO_BUFFER struct buffer converted = buffer_with_limit(content.len);
    for (size_t i = 0; i < content.len; i++)
        if (content.ptr[i] != '\r' || i + 1 == content.len || content.ptr[i + 1] != '\n')
            buffer_append_byte(&converted, content.ptr[i]);
    return is_id_of(id, buffer_slice(&converted));
}
