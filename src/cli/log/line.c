/* Box writes a resource before its scopes and a scope before its records, so one pass suffices. */
#include "cli/log/line.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/json/scan.h"

/* An attribute to look for, and where its value goes. */
struct wanted {
    const char *key;
    const char **value;
};

struct line_reading {
    struct scanner in;
    struct buffer strings;           /* never moves, so that values can point into it */
    struct logged_decision decision; /* of the record that is being read */
    struct slice paths;              /* an AnyValue, or empty */
    char run_id[RUN_ID_DIGITS + 1];
    const char *box_name;
    decision_handler *handle;
    void *context;
};

/* Unescaping never lengthens a string, and its NUL takes the place of a quote or a colon. */
static struct line_reading reading_of(struct slice line, const char *box_name)
{
    struct line_reading reading = { .in = { .rest = line },
                                    .strings = buffer_with_limit(line.len + 1),
                                    .box_name = box_name };
    (void)buffer_reserve(&reading.strings, line.len + 1);
    return reading;
}

static const char *keep(struct line_reading *reading, struct slice escaped)
{
    size_t start = reading->strings.len;
    scan_unescape(escaped, &reading->strings);
    buffer_append_byte(&reading->strings, '\0');
    return &buffer_string(&reading->strings)[start];
}

/* Moves to the value of the object's next member called `name`. */
static bool find_member(struct scanner *in, const char *name)
{
    struct slice key;
    while (scan_next_member(in, &key)) {
        if (slice_is(key, name))
            return true;
        scan_value(in);
    }
    return false;
}

/* The text of an AnyValue's string, integer or boolean. */
static struct slice read_any_value(struct scanner *in)
{
    struct slice key, text = slice_of_string("");
    for (scan_enter_object(in); scan_next_member(in, &key);) {
        if (slice_is(key, "stringValue") || slice_is(key, "intValue"))
            text = scan_number(in);
        else if (slice_is(key, "boolValue"))
            text = scan_value(in);
        else
            scan_value(in);
    }
    return text;
}

/* Moves from the start of an AnyValue into its array. */
static bool enter_array(struct scanner *in)
{
    scan_enter_object(in);
    if (!find_member(in, "arrayValue"))
        return false;
    scan_enter_object(in);
    if (!find_member(in, "values"))
        return false;
    scan_enter_list(in);
    return true;
}

/* Keeps each element of an AnyValue's array but the first, which is the program. */
static void read_arguments(struct line_reading *reading, struct slice any_value)
{
    struct scanner in = { .rest = any_value };
    if (!enter_array(&in))
        return;
    if (scan_next_element(&in))
        scan_value(&in);
    struct logged_decision *decision = &reading->decision;
    for (decision->argument_count = 0; scan_next_element(&in); decision->argument_count++) {
        const char *argument = keep(reading, read_any_value(&in));
        if (decision->argument_count == 0)
            decision->first_argument = argument;
    }
}

static void read_attribute(struct line_reading *reading, const struct wanted *wanted, size_t count)
{
    struct scanner *in = &reading->in;
    struct slice member, key = { 0 }, value = { 0 }, from_value = { 0 };
    for (scan_enter_object(in); scan_next_member(in, &member);) {
        if (slice_is(member, "key")) {
            key = scan_string(in);
        } else if (slice_is(member, "value")) {
            from_value = in->rest;
            value = read_any_value(in);
        } else {
            scan_value(in);
        }
    }
    if (slice_is(key, KEY_WORDS))
        read_arguments(reading, from_value);
    if (slice_is(key, KEY_PATHS))
        reading->paths = from_value;
    for (size_t i = 0; i < count; i++)
        if (slice_is(key, wanted[i].key))
            *wanted[i].value = keep(reading, value);
}

static void read_attributes(struct line_reading *reading, const struct wanted *wanted, size_t count)
{
    for (scan_enter_list(&reading->in); scan_next_element(&reading->in);)
        read_attribute(reading, wanted, count);
}

/* Returns the run's id, or NULL unless the resource is this box's own. */
static const char *read_resource(struct line_reading *reading)
{
    const char *source = "", *name = "", *run_id = "";
    const struct wanted wanted[] = { { KEY_SOURCE, &source },
                                     { KEY_BOX_NAME, &name },
                                     { KEY_RUN_ID, &run_id } };
    for (scan_enter_object(&reading->in); find_member(&reading->in, "attributes");)
        read_attributes(reading, wanted, ARRAY_LEN(wanted));
    bool is_ours = !reading->in.failed && text_equal(source, "box") &&
                   (!reading->box_name || text_equal(name, reading->box_name));
    snprintf(reading->run_id, sizeof(reading->run_id), "%s", run_id);
    return is_ours ? run_id : NULL;
}

static void hand_over(struct line_reading *reading, struct logged_decision *decision)
{
    struct scanner paths = { .rest = reading->paths };
    if (!enter_array(&paths)) {
        reading->handle(reading->context, decision);
        return;
    }
    while (scan_next_element(&paths)) {
        decision->resource = keep(reading, read_any_value(&paths));
        reading->handle(reading->context, decision);
    }
}

static void read_record(struct line_reading *reading)
{
    struct logged_decision *decision = &reading->decision;
    *decision = (struct logged_decision){ .run_id = reading->run_id };
    const char *verdict, *enforced, *sequence;
    const struct wanted wanted[] = {
        { POLICY_KEY("verdict"), &verdict },
        { POLICY_KEY("enforced"), &enforced },
        { POLICY_KEY("action"), &decision->action },
        { POLICY_KEY("category"), &decision->category },
        { POLICY_KEY("resource"), &decision->resource },
        { POLICY_KEY("cause"), &decision->cause },
        { POLICY_KEY("reason"), &decision->reason },
        { POLICY_KEY("rule"), &decision->rule },
        { POLICY_KEY("operation"), &decision->operation },
        { KEY_SEQUENCE, &sequence },
        { KEY_PROGRAM, &decision->program },
        { KEY_HOST, &decision->host },
        { KEY_PORT, &decision->port },
        { KEY_HTTP_METHOD, &decision->http_method },
        { KEY_MCP_METHOD, &decision->mcp_method },
    };
    for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
        *wanted[i].value = "";
    reading->paths = slice_of_string("");

    struct slice key;
    for (scan_enter_object(&reading->in); scan_next_member(&reading->in, &key);) {
        if (slice_is(key, "timeUnixNano"))
            decision->time_ns = strtoll(keep(reading, scan_number(&reading->in)), NULL, 10);
        else if (slice_is(key, "attributes"))
            read_attributes(reading, wanted, ARRAY_LEN(wanted));
        else
            scan_value(&reading->in);
    }
    decision->is_permit = text_equal(verdict, "permit");
    decision->is_unenforced = text_equal(enforced, "false");
    decision->sequence = strtoull(sequence, NULL, 10);
    if (!reading->in.failed)
        hand_over(reading, decision);
    buffer_truncate(&reading->strings, 0);
}

static void read_scope_entry(struct line_reading *reading)
{
    struct scanner *in = &reading->in;
    struct slice key, name = { 0 };
    for (scan_enter_object(in); scan_next_member(in, &key);) {
        if (slice_is(key, "scope"))
            for (scan_enter_object(in); find_member(in, "name");)
                name = scan_string(in);
        else if (slice_is(key, "logRecords") && slice_is(name, SCOPE_POLICY))
            for (scan_enter_list(in); scan_next_element(in);)
                read_record(reading);
        else
            scan_value(in);
    }
}

static void read_resource_entry(struct line_reading *reading)
{
    struct scanner *in = &reading->in;
    struct slice key;
    bool is_ours = false;
    for (scan_enter_object(in); scan_next_member(in, &key);) {
        if (slice_is(key, "resource"))
            is_ours = read_resource(reading) != NULL;
        else if (slice_is(key, "scopeLogs") && is_ours)
            for (scan_enter_list(in); scan_next_element(in);)
                read_scope_entry(reading);
        else
            scan_value(in);
    }
}

bool line_read_decisions(struct slice line, const char *box_name, decision_handler *handle,
                         void *context)
{
    slice_skip_prefix(&line, "\xef\xbb\xbf");
    struct scanner check = { .rest = line };
    if (scan_finished(&check))
        return true;
    scan_value(&check);
    if (!scan_finished(&check))
        return false;

    struct line_reading reading = reading_of(line, box_name);
    reading.handle = handle;
    reading.context = context;
    scan_enter_object(&reading.in);
    if (find_member(&reading.in, "resourceLogs"))
        for (scan_enter_list(&reading.in); scan_next_element(&reading.in);)
            read_resource_entry(&reading);
    buffer_done(&reading.strings);
    return !reading.in.failed;
}

bool line_read_run_id(struct slice head, const char *box_name, char ret[static RUN_ID_DIGITS + 1])
{
    slice_skip_prefix(&head, "\xef\xbb\xbf");
    struct line_reading reading = reading_of(head, box_name);
    struct scanner *in = &reading.in;
    struct slice key;
    scan_enter_object(in);
    scan_next_member(in, &key);
    scan_enter_list(in);
    scan_enter_object(in);
    const char *run_id = find_member(in, "resource") ? read_resource(&reading) : NULL;
    bool is_found = run_id && strlen(run_id) == RUN_ID_DIGITS;
    if (is_found)
        memcpy(ret, run_id, RUN_ID_DIGITS + 1);
    buffer_done(&reading.strings);
    return is_found;
}
