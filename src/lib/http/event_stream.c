#include "lib/http/event_stream.h"

bool event_reader_take(struct event_reader *reader, struct slice *input)
{
    size_t len = 0;
    bool is_whole = false;
    while (len < input->len && !is_whole) {
        uint8_t byte = input->ptr[len++];
        bool completes_ending = byte == '\n' && reader->follows_return;
        reader->follows_return = byte == '\r';
        if (byte != '\r' && byte != '\n') {
            reader->line_len++;
        } else if (completes_ending) {
            /* The end of the last event, which arrived late. Its reader may be waiting for it. */
            is_whole = len == 1 && reader->event.len == 0;
        } else {
            is_whole = reader->line_len == 0;
            reader->line_len = 0;
        }
    }
    struct slice taken = slice_take_up_to(input, len);
    buffer_append(&reader->event, taken.ptr, taken.len);
    return is_whole;
}

/* An event's only empty line is its last, so empty lines can be skipped. */
static bool take_line(struct slice *event, struct slice *ret)
{
    slice_skip_prefix(event, "\xef\xbb\xbf");
    while (slice_skip_prefix(event, "\r") || slice_skip_prefix(event, "\n"))
        ;
    *ret = slice_take_before_any(event, "\r\n");
    return ret->len > 0;
}

static bool skip_data_field(struct slice *line)
{
    if (!slice_skip_prefix(line, "data:"))
        return slice_is(*line, "data") && slice_skip_prefix(line, "data");
    slice_skip_prefix(line, " ");
    return true;
}

void event_append_data(struct buffer *out, struct slice event)
{
    const char *separator = "";
    for (struct slice line; take_line(&event, &line);) {
        if (!skip_data_field(&line))
            continue;
        buffer_append_string(out, separator);
        buffer_append(out, line.ptr, line.len);
        separator = "\n";
    }
}
