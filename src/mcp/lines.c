#include "mcp/lines.h"

#include "mcp/frame.h"

static void add_to_outline(struct line_cutter *cutter, struct slice bytes)
{
    struct buffer *outline = &cutter->outline;
    outline->max_len = FRAME_FIELD_MAX;
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t byte = bytes.ptr[i];
        bool is_quote = byte == '"' && !cutter->is_escaped, is_kept = cutter->depth <= 1;
        cutter->is_escaped = cutter->is_in_string && byte == '\\' && !cutter->is_escaped;
        if (!cutter->is_in_string) {
            cutter->string_start = outline->len + 1;
            cutter->depth += byte == '{' || byte == '[';
            if ((byte == '}' || byte == ']') && cutter->depth > 0)
                is_kept = --cutter->depth <= 1;
        } else if (is_kept && outline->len > cutter->string_start + FRAME_ID_MAX) {
            is_kept = is_quote;
            if (is_quote)
                buffer_truncate(outline, cutter->string_start);
        }
        cutter->is_in_string ^= is_quote;
        if (is_kept)
            buffer_append_byte(outline, byte);
    }
}

bool lines_take(struct line_cutter *cutter, struct slice *input)
{
    size_t len = input->len;
    struct slice part = slice_take_field(input, '\n');
    bool is_whole = part.len < len;
    cutter->line.max_len = FRAME_BYTES_MAX;
    bool had_room = !cutter->line.overflowed;
    if (buffer_append(&cutter->line, part.ptr, part.len))
        return is_whole;
    if (had_room)
        add_to_outline(cutter, buffer_slice(&cutter->line));
    add_to_outline(cutter, part);
    return is_whole;
}

void lines_reset(struct line_cutter *cutter)
{
    buffer_done(&cutter->line);
    buffer_done(&cutter->outline);
    *cutter = (struct line_cutter){ 0 };
}

struct slice lines_outline(struct line_cutter *cutter)
{
    if (!cutter->line.overflowed)
        add_to_outline(cutter, buffer_slice(&cutter->line));
    return buffer_slice(&cutter->outline);
}
