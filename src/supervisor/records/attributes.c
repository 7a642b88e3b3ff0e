#include "supervisor/records/attributes.h"

#include "lib/base/text.h"
#include "lib/otlp/emit.h"

static const char cut_mark[] = "… (truncated)";

/* emit_string() spells a stray byte as \xhh. */
enum {
    STRAY_BYTE_LEN = 4
};

/* The longest start of `text` that a reader will see as at most `max_len` bytes. */
static struct slice fitting_start(struct slice text, size_t max_len)
{
    if (text.len <= max_len / STRAY_BYTE_LEN)
        return text;
    struct slice rest = text;
    for (size_t seen = 0; rest.len > 0;) {
        size_t before = rest.len;
        uint32_t character;
        seen += text_take_character(&rest, &character) ? before - rest.len : STRAY_BYTE_LEN;
        if (seen > max_len)
            return slice_of(text.ptr, text.len - before);
    }
    return text;
}

static void emit_value(struct buffer *list, const char *value)
{
    struct slice text = slice_of(value, strnlen(value, ATTRIBUTE_BYTES_MAX + 1));
    emit_literal(list, "{\"stringValue\":\"");
    if (fitting_start(text, ATTRIBUTE_BYTES_MAX).len == text.len) {
        emit_string_content(list, text);
    } else {
        emit_string_content(list, fitting_start(text, ATTRIBUTE_BYTES_MAX - strlen(cut_mark)));
        buffer_append_string(list, cut_mark);
    }
    emit_literal(list, "\"}");
}

static void emit_key(struct buffer *list, const char *key)
{
    emit_separator(list);
    emit_literal(list, "{\"key\":\"");
    emit_bytes(list, key, strlen(key));
    emit_literal(list, "\",\"value\":");
}

void attribute_add(struct buffer *list, const char *key, const char *value)
{
    if (!value)
        return;
    emit_key(list, key);
    emit_value(list, value);
    emit_literal(list, "}");
}

void attribute_add_integer(struct buffer *list, const char *key, int64_t value)
{
    emit_key(list, key);
    emit_literal(list, "{\"intValue\":\"");
    emit_signed(list, value);
    emit_literal(list, "\"}}");
}

void attribute_add_boolean(struct buffer *list, const char *key, bool value)
{
    emit_key(list, key);
    buffer_printf(list, "{\"boolValue\":%s}}", value ? "true" : "false");
}

void attribute_begin_array(struct buffer *list, const char *key)
{
    emit_key(list, key);
    emit_literal(list, "{\"arrayValue\":{\"values\":[");
}

void attribute_add_element(struct buffer *list, const char *value)
{
    emit_separator(list);
    emit_value(list, value);
}

void attribute_end_array(struct buffer *list)
{
    emit_literal(list, "]}}}");
}
