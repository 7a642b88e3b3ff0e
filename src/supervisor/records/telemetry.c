#include "supervisor/records/telemetry.h"

#include <stdatomic.h>
#include <sys/socket.h>

#include "config/config.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/random.h"
#include "lib/sys/connections.h"
#include "supervisor/records/assemble.h"
#include "supervisor/records/attributes.h"
#include "supervisor/records/describe.h"
#include "supervisor/records/keys.h"
#include "supervisor/records/queue.h"
#include "supervisor/records/seen_paths.h"

enum {
    /* Leaves a tenth of the promised two seconds for ending the exporters. */
    LAST_FLUSH_MS = 1800,
    UNFOLDED_READS_MAX = 32, /* for each command */
};

struct outlet {
    struct record_queue *queue;
    unsigned include;
};

struct telemetry {
    char *box_name;
    char run_id[RUN_ID_DIGITS + 1];
    struct buffer resource;
    struct outlet *outlets;
    size_t outlet_count;
    struct connections receiver; /* the gateway's, of which there is one */
    bool keeps_every_decision;
    atomic_bool has_flipped; /* a denial has gone unenforced */
    struct seen_paths folded_paths;

    struct trace_ids ids;
    struct trace_position control_root;
    bool has_begun;
    _Atomic uint64_t denials;
};

struct telemetry *telemetry_new(const char *box_name, bool keeps_every_decision)
{
    struct telemetry *telemetry = NEW(struct telemetry);
    telemetry->box_name = string_copy(box_name);
    telemetry->keeps_every_decision = keeps_every_decision;
    seen_paths_init(&telemetry->folded_paths);
    random_hex(telemetry->run_id, sizeof(telemetry->run_id));
    trace_ids_init(&telemetry->ids);
    telemetry->resource = buffer_with_limit(RECORD_BYTES_MAX);
    attribute_add(&telemetry->resource, "service.name", "strands-box");
    attribute_add(&telemetry->resource, KEY_BOX_NAME, box_name);
    attribute_add(&telemetry->resource, KEY_SOURCE, "box");
    attribute_add(&telemetry->resource, KEY_RUN_ID, telemetry->run_id);
    return telemetry;
}

int telemetry_add_target(struct telemetry *telemetry, struct sink *sink, const char *name,
                         unsigned include, struct error *err)
{
    struct outlet outlet = { .include = include };
    int r = record_queue_new(sink, name, buffer_slice(&telemetry->resource), &outlet.queue, err);
    if (r == 0)
        *ARRAY_APPEND(telemetry->outlets, telemetry->outlet_count) = outlet;
    return r;
}

const char *telemetry_run_id(const struct telemetry *telemetry)
{
    return telemetry->run_id;
}

/* Consumes the record. */
static void publish(struct telemetry *telemetry, struct record *record)
{
    static const unsigned needs[] = { [RECORD_KIND_DENIAL] = INCLUDE_DENY,
                                      [RECORD_KIND_PERMIT] = INCLUDE_PERMIT,
                                      [RECORD_KIND_CONTROL] = INCLUDE_TRACE };
    for (size_t i = 0; i < telemetry->outlet_count; i++)
        if (telemetry->outlets[i].include & needs[record->kind])
            record_queue_add(telemetry->outlets[i].queue, record);
    buffer_done(&record->attributes);
}

/* Returns false if the read needs a record of its own. */
static bool absorb_read(struct telemetry *telemetry, const struct decision_record *read)
{
    const struct fs_input *file = &read->request->fs;
    if (file->operation != FS_READ_CONTENT && file->operation != FS_EXEC)
        return true;
    _Atomic uint64_t *count = read->details ? read->details->read_count : NULL;
    /* It stops counting, so that a command's threads do not fight over the cache line. */
    if (!count || (*count < UNFOLDED_READS_MAX && (*count)++ < UNFOLDED_READS_MAX))
        return false;
    if (seen_paths_add(&telemetry->folded_paths, file->path))
        for (size_t i = 0; i < telemetry->outlet_count; i++)
            if (telemetry->outlets[i].include & INCLUDE_PERMIT)
                record_queue_fold(telemetry->outlets[i].queue, read, &telemetry->ids);
    return true;
}

void telemetry_record_decision(struct telemetry *telemetry, const struct decision_record *decision)
{
    if (!telemetry)
        return;
    bool is_routine = decision->request->action == ACTION_FS_READ &&
                      decision->cause == CAUSE_PERMITTED && !decision->approval;
    if (is_routine && !telemetry->keeps_every_decision && absorb_read(telemetry, decision))
        return;
    const char *traceparent = decision->details ? decision->details->traceparent : NULL;
    struct record record = record_begin(trace_join(&telemetry->ids, traceparent));
    describe_decision(decision, &record);
    if (decision->is_unenforced && !atomic_exchange(&telemetry->has_flipped, true))
        attribute_add_boolean(&record.attributes, POLICY_KEY("first_flip"), true);
    if (record.kind == RECORD_KIND_DENIAL)
        telemetry->denials++;
    publish(telemetry, &record);
}

void telemetry_record_native_egress(struct telemetry *telemetry, const char *label,
                                    const char *traceparent)
{
    if (!telemetry)
        return;
    struct record record = record_begin(trace_join(&telemetry->ids, traceparent));
    describe_native_egress(label, &record);
    publish(telemetry, &record);
}

void telemetry_record_stream_end(struct telemetry *telemetry, const struct record_details *details,
                                 const struct outcome *outcome)
{
    if (!telemetry)
        return;
    struct record record = record_begin(trace_join(&telemetry->ids, details->traceparent));
    describe_stream_end(details, outcome, &record);
    publish(telemetry, &record);
}

void telemetry_record_control(struct telemetry *telemetry, const char *operation,
                              const char *subject, const char *detail, const char *refusal)
{
    if (!telemetry)
        return;
    struct record record = record_begin(trace_child(&telemetry->ids, &telemetry->control_root));
    describe_control(operation, subject, detail, refusal, &record);
    publish(telemetry, &record);
}

void telemetry_begin(struct telemetry *telemetry)
{
    telemetry->has_begun = true;
    telemetry->control_root = trace_join(&telemetry->ids, NULL);
    struct record record = record_begin(telemetry->control_root);
    describe_control("box_started", telemetry->box_name, NULL, NULL, &record);
    publish(telemetry, &record);
}

void telemetry_flush(struct telemetry *telemetry)
{
    for (size_t i = 0; i < telemetry->outlet_count; i++)
        record_queue_flush(telemetry->outlets[i].queue);
}

uint64_t telemetry_count_denials(const struct telemetry *telemetry)
{
    return telemetry ? telemetry->denials : 0;
}

void telemetry_discount_denial(struct telemetry *telemetry)
{
    if (telemetry)
        telemetry->denials--;
}

/* The receiver, which is confined, has parsed and rewritten each line; here it is only bytes. */
static const char *relay(struct telemetry *telemetry, const struct export_line *line)
{
    struct slice rest = line->text, first;
    if (rest.len > OTLP_LINE_BYTES_MAX || !slice_take_until(&rest, '\n', &first) || rest.len > 0)
        return "malformed line";
    for (size_t i = 0; i < telemetry->outlet_count; i++)
        if (line->signal != OTLP_TRACES || (telemetry->outlets[i].include & INCLUDE_TRACE))
            record_queue_relay(telemetry->outlets[i].queue, line);
    return NULL;
}

static void serve_receiver(void *telemetry, int link)
{
    for (int r = 0; r >= 0;) {
        AUTO_MESSAGE struct message message = { 0 };
        struct export_line line;
        r = link_receive_line(link, &message, &line);
        if (r >= 0)
            r = link_send_outcome(link, relay(telemetry, &line), (struct shortfall){ 0 });
    }
}

int telemetry_connect_receiver(struct telemetry *telemetry)
{
    static struct connection_limit limit = { .served_max = 1 };
    telemetry->receiver = (struct connections){ serve_receiver, telemetry, .limit = &limit };
    AUTO_CLOSE int ours = -1, theirs = -1;
    AUTO_BUFFER struct buffer body = buffer_with_limit(LINK_SMALL_BYTES_MAX);
    message_put_string(&body, telemetry->box_name);
    message_put_string(&body, telemetry->run_id);
    int r = socket_pair(&ours, &theirs) ?: message_send(ours, LINK_ORIGIN, &body, NULL, 0) ?: connections_add(&telemetry->receiver, take_fd(&ours));
    return r < 0 ? r : take_fd(&theirs);
}

void telemetry_close(struct telemetry *telemetry, const char *failure)
{
    if (!telemetry)
        return;
    int64_t deadline_ms = clock_monotonic_ms() + LAST_FLUSH_MS;
    connections_stop(&telemetry->receiver, SHUT_RDWR);
    if (telemetry->has_begun)
        telemetry_record_control(telemetry, "box_stopped", telemetry->box_name, NULL, failure);
    for (size_t i = 0; i < telemetry->outlet_count; i++)
        record_queue_begin_closing(telemetry->outlets[i].queue, deadline_ms);
    for (size_t i = 0; i < telemetry->outlet_count; i++)
        record_queue_close(telemetry->outlets[i].queue);
    seen_paths_done(&telemetry->folded_paths);
    free(telemetry->outlets);
    buffer_done(&telemetry->resource);
    free(telemetry->box_name);
    free(telemetry);
}
