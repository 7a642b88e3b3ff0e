#include "cli/log/listing.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#include "lib/base/text.h"
#include "lib/otlp/emit.h"
#include "supervisor/records/keys.h"

/* One longer value pushes its own line's columns along, not those of every line. */
enum {
    ACTION_WIDTH_MAX = 40,
    RESOURCE_WIDTH_MAX = 80,
    NS_PER_SECOND = 1000000000,
};

#define PRINTED_LINE_BYTES_MAX MIB

bool output_takes_colour(void)
{
    return isatty(STDOUT_FILENO) && !variable_or("NO_COLOR", NULL);
}

size_t listing_append_cell(struct buffer *line, const char *text)
{
    size_t start = line->len, width = 0;
    text_append_escaped(line, slice_of_string(text));
    struct slice rest = buffer_slice(line), before;
    slice_take(&rest, start, &before);
    while (rest.len > 0) {
        uint32_t character;
        text_take_character(&rest, &character);
        int columns = character < 0x80 ? 1 : wcwidth((wchar_t)character);
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

static size_t append_action(struct buffer *line, const struct logged_decision *decision)
{
    size_t width = listing_append_cell(line, decision->action);
    const char *detail = *decision->operation                     ? decision->operation
                         : text_equal(decision->category, "http") ? decision->http_method
                                                                  : "";
    if (*detail) {
        width += listing_append_cell(line, " ");
        width += listing_append_cell(line, detail);
    }
    return width;
}

static const char *next_argument(const char *argument)
{
    return &argument[strlen(argument) + 1];
}

static size_t append_resource(struct buffer *line, const struct logged_decision *decision)
{
    AUTO_BUFFER struct buffer words = buffer_with_limit(PRINTED_LINE_BYTES_MAX);
    buffer_append_string(&words, decision->resource);
    const char *argument = decision->first_argument;
    for (size_t i = 0; i < decision->argument_count; i++, argument = next_argument(argument)) {
        buffer_append_byte(&words, ' ');
        text_append_shell_word(&words, argument);
    }
    return listing_append_cell(line, buffer_string(&words));
}

static void widen(size_t *column, size_t width, size_t max_width)
{
    if (width > *column && width <= max_width)
        *column = width;
}

void listing_measure(void *context, const struct logged_decision *decision)
{
    struct log_listing *listing = context;
    AUTO_BUFFER struct buffer cells = buffer_with_limit(PRINTED_LINE_BYTES_MAX);
    widen(&listing->action_width, append_action(&cells, decision), ACTION_WIDTH_MAX);
    widen(&listing->resource_width, append_resource(&cells, decision), RESOURCE_WIDTH_MAX);
}

static void end_cell(struct buffer *line, size_t width, size_t *column, size_t max_width)
{
    widen(column, width, max_width);
    buffer_printf(line, "%*s", (int)(width < *column ? *column - width : 0) + 2, "");
}

static void append_time(struct buffer *line, int64_t time_ns, bool is_for_people)
{
    uint64_t since_epoch = time_ns < 0 ? 0 : (uint64_t)time_ns;
    time_t seconds = (time_t)(since_epoch / NS_PER_SECOND);
    unsigned microseconds = (unsigned)(since_epoch % NS_PER_SECOND / 1000);
    struct tm parts;
    char text[32];
    if (is_for_people) {
        strftime(text, sizeof(text), "%F %T", localtime_r(&seconds, &parts));
        buffer_printf(line, "%s.%03u", text, microseconds / 1000);
    } else {
        strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &parts));
        buffer_printf(line, "%s.%06uZ", text, microseconds);
    }
}

static const char *verdict_of(const struct logged_decision *decision)
{
    return decision->is_permit ? "permit" : "deny";
}

void listing_print_text(void *context, const struct logged_decision *decision)
{
    struct log_listing *listing = context;
    AUTO_BUFFER struct buffer line = buffer_with_limit(PRINTED_LINE_BYTES_MAX);
    append_time(&line, decision->time_ns, true);
    const char *verdict = decision->is_unenforced ? "logged" : verdict_of(decision);
    if (listing->is_coloured)
        buffer_printf(&line, "  \033[%sm%-6s\033[0m  ", decision->is_permit ? "32" : "1;31",
                      verdict);
    else
        buffer_printf(&line, "  %-6s  ", verdict);
    end_cell(&line, append_action(&line, decision), &listing->action_width, ACTION_WIDTH_MAX);
    end_cell(&line, append_resource(&line, decision), &listing->resource_width, RESOURCE_WIDTH_MAX);
    listing_append_cell(&line, decision->rule);
    /* No rule of the policy is behind this one, so nothing else would say what to do. */
    if (text_equal(decision->rule, "enforcement:" GATE_NOT_IN_VIEW)) {
        buffer_append_string(&line, ": ");
        listing_append_cell(&line, decision->reason);
    }
    puts(buffer_string(&line));
}

void listing_print_json(void *context, const struct logged_decision *decision)
{
    (void)context;
    AUTO_BUFFER struct buffer line = buffer_with_limit(PRINTED_LINE_BYTES_MAX);
    emit_literal(&line, "{\"time\":\"");
    append_time(&line, decision->time_ns, false);
    emit_literal(&line, "\"");
    emit_member(&line, "verdict", verdict_of(decision));
    emit_member(&line, "action", decision->action);
    emit_member(&line, "resource", decision->resource);
    const char *argument = decision->first_argument;
    for (size_t i = 0; i < decision->argument_count; i++, argument = next_argument(argument)) {
        buffer_append_string(&line, i == 0 ? ",\"arguments\":[" : ",");
        emit_string(&line, slice_of_string(argument));
    }
    buffer_append_string(&line, decision->argument_count > 0 ? "]" : "");
    emit_member(&line, "rule", decision->rule);
    buffer_append_string(&line, decision->is_unenforced ? ",\"enforced\":false}" : "}");
    puts(buffer_string(&line));
}
