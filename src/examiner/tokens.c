#include "examiner/tokens.h"

#include <errno.h>

#include "examiner/git_config.h"
#include "lib/base/memory.h"
#include "lib/base/string_list.h"
#include "lib/git/credentials.h"

#define HEADER "# Masked by Box: the tokens are left out. The real file is unchanged.\n"

enum {
    MASKED_LINES_MAX = 256,
};

/* The lines that were masked, and what stands for each. Each string ends in a line break. */
struct masking {
    struct buffer *copy;
    struct strings real, masked;
};

static void masking_done(struct masking *masking)
{
    strings_done(&masking->real);
    strings_done(&masking->masked);
}

/* Without a `replacement`, only its URLs change. The number tells two lines apart that differ only
 * in their tokens. */
static bool mask_line(struct masking *masking, struct slice line, const char *replacement)
{
    AUTO_BUFFER struct buffer masked = buffer_with_limit(2 * GIT_CONFIG_BYTES_MAX);
    if (replacement)
        buffer_append_string(&masked, replacement);
    else
        credentials_strip_urls(slice_trim(line), &masked);
    buffer_printf(&masked, "%s# masked by Box (%zu)\n", masked.len > 0 ? " " : "",
                  masking->real.count + 1);
    strings_add_owned(&masking->real, string_format("%.*s%s", (int)line.len, line.ptr,
                                                    line.ptr[line.len - 1] == '\n' ? "" : "\n"));
    strings_add(&masking->masked, buffer_string(&masked));
    buffer_append(masking->copy, masked.data, masked.len);
    return masking->real.count <= MASKED_LINES_MAX;
}

static bool mask_git(struct masking *masking, struct slice text)
{
    AUTO_GIT_CONFIG struct git_config_reader reader = git_config_read(text);
    while (git_config_next(&reader)) {
        /* Quotes and continued lines can split a token's marks. */
        AUTO_FREE char *plain =
            string_format("%s=%s", buffer_string(&reader.key), buffer_string(&reader.value));
        bool is_split = memchr(reader.setting.ptr, '\n', reader.setting.len) ||
                        !credentials_in_line(reader.line);
        if (!credentials_in_line(reader.line) && !credentials_in_line(slice_of_string(plain))) {
            buffer_append(masking->copy, reader.line.ptr, reader.line.len);
            continue;
        }
        bool is_hidden = is_split || credentials_in_setting(reader.line);
        /* Without its filter, git must fail rather than store a file as it is. */
        bool is_filter = slice_is(buffer_slice(&reader.section), "filter") && reader.key.len > 0;
        const char *replacement = !is_hidden ? NULL : is_filter ? "required = true" : "";
        if ((is_hidden && reader.has_header) || !mask_line(masking, reader.line, replacement))
            return false;
    }
    return !reader.is_malformed;
}

/* Only plain settings are copied: any other line may be the rest of a key. */
static bool mask_npm(struct masking *masking, struct slice text)
{
    if (text.len > GIT_CONFIG_BYTES_MAX || memchr(text.ptr, '\0', text.len))
        return false;
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    /* npm also ends a line at a lone carriage return. */
    for (struct slice line_break; text.len > 0; slice_take(&text, 1, &line_break)) {
        struct slice line = slice_trim(slice_take_before_any(&text, "\r\n")), value = line, key;
        if (credentials_in_line(line)) {
            bool is_hidden = credentials_in_setting(line) || strchr("#;", line.ptr[0]);
            if (!mask_line(masking, line, is_hidden ? "" : NULL))
                return false;
        } else if (slice_take_until(&value, '=', &key) && !strchr("#;", line.ptr[0]) &&
                   value.len > 0 && value.ptr[0] != '=') {
            buffer_printf(masking->copy, "%.*s\n", (int)line.len, line.ptr);
        }
    }
    return true;
}

int tokens_mask(enum token_format format, struct slice text, struct buffer *copy)
{
    AUTO(masking_done) struct masking masking = { .copy = copy };
    buffer_append_string(copy, HEADER);
    bool is_whole = format == TOKENS_OF_GIT ? mask_git(&masking, text) : mask_npm(&masking, text);
    return is_whole && !copy->overflowed ? (int)masking.real.count : -EINVAL;
}

bool tokens_restore(struct slice real, struct slice edited, struct buffer *restored)
{
    AUTO_BUFFER struct buffer nowhere = buffer_with_limit(0);
    AUTO(masking_done) struct masking masking = { .copy = &nowhere };
    if (!mask_git(&masking, real))
        return false;
    slice_skip_prefix(&edited, HEADER);
    size_t next = 0;
    while (edited.len > 0) {
        if (next < masking.real.count && slice_skip_prefix(&edited, masking.masked.items[next])) {
            buffer_append_string(restored, masking.real.items[next++]);
            continue;
        }
        struct slice start = edited;
        slice_take_field(&edited, '\n');
        buffer_append(restored, start.ptr, start.len - edited.len);
    }
    return next == masking.real.count && !restored->overflowed;
}
