#include "policy/report.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/base/text.h"

enum {
    FINDING_MAX = 2048,
    NAME_MAX_BYTES = 96,
    EXCERPT_BEFORE = 100, /* bytes of a long line that are shown on each side of the caret */
    EXCERPT_AFTER = 60,
};

static void add_place(struct report *report, size_t offset)
{
    for (size_t i = 0; i < report->place_count; i++)
        if (report->places[i].offset == offset)
            return;
    report->takes_hint = report->place_count < REPORT_PLACES_MAX;
    if (report->takes_hint)
        report->places[report->place_count++].offset = offset;
}

void report_add_list(struct report *report, size_t offset, const char *format, va_list arguments)
{
    char finding[FINDING_MAX];
    vsnprintf(finding, sizeof(finding), format, arguments);
    report->takes_hint = false;
    if (strstr(report->text, finding))
        return;
    size_t used = strlen(report->text), room = sizeof(report->text) - used;
    if (strlen(finding) + sizeof("; ") > room) {
        report->omitted++;
        return;
    }
    snprintf(&report->text[used], room, "%s%s", report->count++ ? "; " : "", finding);
    add_place(report, offset);
}

void report_add(struct report *report, size_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_add_list(report, offset, format, arguments);
    va_end(arguments);
}

void report_hint(struct report *report, const char *format, ...)
{
    if (!report->takes_hint)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->places[report->place_count - 1].hint, REPORT_HINT_MAX, format, arguments);
    va_end(arguments);
    report->takes_hint = false;
}

/* Edits between two short names, where case is free and swapping neighbours is one edit. */
static size_t edit_distance(struct slice a, struct slice b)
{
    size_t rows[3][NAME_MAX_BYTES + 1] = { { 0 } };
    for (size_t i = 0; i <= a.len; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            bool differs = tolower(a.ptr[i - 1]) != tolower(b.ptr[j - 1]);
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

bool suggestion_offer(struct suggestion *suggestion, struct slice candidate)
{
    struct slice given = suggestion->given;
    if (given.len > NAME_MAX_BYTES || candidate.len > NAME_MAX_BYTES)
        return false;
    size_t distance = edit_distance(given, candidate);
    bool is_close = distance <= 1 + given.len / 3 ||
                    (given.len > 2 && memmem(candidate.ptr, candidate.len, given.ptr, given.len));
    if (!is_close || (suggestion->best.ptr && distance >= suggestion->distance))
        return false;
    suggestion->best = candidate;
    suggestion->distance = distance;
    return true;
}

void report_suggest(struct report *report, const struct suggestion *suggestion)
{
    if (suggestion->best.ptr)
        report_hint(report, "did you mean `%.*s`?", SLICE_FORMAT(suggestion->best));
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t count_characters(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += !continues_character(text.ptr[i]);
    return count;
}

/* Appends source text with a tab as one column, and returns the columns used. */
static size_t append_excerpt(struct buffer *out, struct slice text)
{
    size_t start = out->len;
    for (struct slice part; slice_take_until(&text, '\t', &part);) {
        text_append_escaped(out, part);
        buffer_append_byte(out, ' ');
    }
    text_append_escaped(out, text);
    return count_characters(slice_of(&buffer_string(out)[start], out->len - start));
}

static void append_place(const struct place *place, const char *path, struct slice source,
                         struct buffer *out)
{
    struct slice before = source, after = source, skipped;
    slice_take(&after, MIN(place->offset, source.len), &before);
    size_t line = 1;
    while (slice_take_until(&before, '\n', &skipped))
        line++;
    buffer_append_string(out, "\n  --> ");
    text_append_escaped(out, slice_of_string(path));
    buffer_printf(out, ":%zu:%zu\n%6zu | ", line, count_characters(before) + 1, line);

    while (before.len > EXCERPT_BEFORE || (before.len > 0 && continues_character(before.ptr[0])))
        slice_take(&before, 1, &skipped);
    size_t shown = 0;
    while (shown < after.len && after.ptr[shown] != '\n' &&
           (shown < EXCERPT_AFTER ||
            (shown < 2 * EXCERPT_AFTER && continues_character(after.ptr[shown]))))
        shown++;
    size_t columns = append_excerpt(out, before);
    append_excerpt(out, slice_of(after.ptr, shown));
    buffer_printf(out, "\n       | %*s^%s", (int)columns, "", place->hint[0] ? " " : "");
    text_append_escaped(out, slice_of_string(place->hint));
}

char *report_describe(const struct report *report, const char *tail, const char *path,
                      struct slice source)
{
    struct buffer text = buffer_with_limit(MIB);
    text_append_escaped(&text, slice_of_string(report->text));
    buffer_printf(&text, "%s%s", report->omitted > 0 ? "; and more" : "", tail);
    for (size_t i = 0; i < report->place_count; i++)
        append_place(&report->places[i], path, source, &text);
    return buffer_take_string(&text);
}
