#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/log/line.h"
#include "config/config.h"
#include "lib/base/clock.h"
#include "supervisor/records/assemble.h"
#include "supervisor/records/seen_paths.h"
#include "unit.h"

enum {
    THREADS = 4,
    DECISIONS_EACH = 2500,
};

/* Counts what it is given, but only while its gate is open. */
static struct {
    struct sink sink;
    sem_t gate;
    atomic_int decisions, relayed;
} probe;

static void count_decision(void *context, const struct logged_decision *decision)
{
    (void)context;
    probe.decisions += strcmp(decision->resource, "/a") == 0;
}

static int deliver(struct sink *sink, const struct export_line *line, bool is_relayed,
                   struct shortfall *shortfall, struct error *err)
{
    (void)shortfall;
    sem_wait(&probe.gate);
    sem_post(&probe.gate);
    probe.relayed += is_relayed;
    (void)sink;
    return line_read_decisions(line->text, "test", count_decision, NULL)
               ? 0
               : error_set(err, -EBADMSG, "torn");
}

static void do_nothing(struct sink *sink)
{
    (void)sink;
}

static struct telemetry *open_on_probe(bool is_local)
{
    static struct sink_type type;
    type = (struct sink_type){ .batch_bytes = 4 * KIB,
                               .batch_delay_ms = 10,
                               .backlog_bytes_max = 64 * KIB,
                               .is_local = is_local,
                               .deliver = deliver,
                               .interrupt = do_nothing,
                               .free = do_nothing };
    probe.sink.type = &type;
    probe.decisions = probe.relayed = 0;
    sem_init(&probe.gate, 0, is_local);
    struct error err;
    struct telemetry *telemetry = telemetry_new("test", false);
    assert_int_equal(telemetry_add_target(telemetry, &probe.sink, "probe",
                                          INCLUDE_DENY | INCLUDE_PERMIT | INCLUDE_TRACE, &err),
                     0);
    telemetry_begin(telemetry);
    if (is_local)
        sem_wait(&probe.gate);
    return telemetry;
}

static void deny(struct telemetry *telemetry)
{
    struct request request = { ACTION_FS_READ, .fs = { .path = "/a" } };
    telemetry_record_decision(telemetry,
                              &(struct decision_record){ &request, .cause = CAUSE_NO_MATCH });
}

/* Unlike a denial, it waits for its batch. */
static void permit_change(struct telemetry *telemetry)
{
    struct request request = { ACTION_FS_WRITE, .fs = { .path = "/a" } };
    telemetry_record_decision(telemetry,
                              &(struct decision_record){ &request, .cause = CAUSE_PERMITTED });
}

static void *deny_many(void *telemetry)
{
    for (int i = 0; i < DECISIONS_EACH; i++) {
        permit_change(telemetry);
        deny(telemetry);
    }
    return NULL;
}

static void a_stalled_local_sink_loses_nothing(void **state)
{
    (void)state;
    struct telemetry *telemetry = open_on_probe(true);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, deny_many, telemetry), 0);
    usleep(50000);
    assert_in_range(telemetry_count_denials(telemetry), 0, 100);
    sem_post(&probe.gate);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(telemetry_count_denials(telemetry), THREADS * DECISIONS_EACH);
    telemetry_close(telemetry, NULL);
    assert_int_equal(probe.decisions, 2 * THREADS * DECISIONS_EACH);
}

static void a_stalled_collector_holds_no_decision_up(void **state)
{
    (void)state;
    struct telemetry *telemetry = open_on_probe(false);
    deny_many(telemetry);
    sem_post(&probe.gate);
    telemetry_close(telemetry, NULL);
    assert_in_range(probe.decisions, 1, 100);
}

static void a_flood_displaces_no_decision(void **state)
{
    (void)state;
    struct telemetry *telemetry = open_on_probe(false);
    int link = telemetry_connect_receiver(telemetry);
    AUTO_MESSAGE struct message origin = { 0 };
    assert_int_equal(message_receive(link, KIB, &origin), 0);
    struct error err;
    struct export_line line = { OTLP_LOGS, slice_of_string("{\"resourceLogs\":[]}\n") };
    for (int i = 0; i < 4000; i++)
        assert_int_equal(link_send_line(link, &line, NULL, &err), 0);
    for (int i = 0; i < 10; i++)
        deny(telemetry);
    sem_post(&probe.gate);
    telemetry_close(telemetry, NULL);
    close(link);
    assert_int_equal(probe.decisions, 10);
    assert_in_range(probe.relayed, 3000, 3999);
}

static void a_lone_record_is_delivered_while_the_run_goes_on(void **state)
{
    (void)state;
    struct telemetry *telemetry = open_on_probe(true);
    sem_post(&probe.gate);
    for (int round = 1; round <= 2; round++) {
        permit_change(telemetry);
        for (int64_t end_ms = clock_monotonic_ms() + 20000; probe.decisions < round; usleep(1000))
            assert_true(clock_monotonic_ms() < end_ms);
    }
    permit_change(telemetry);
    deny(telemetry);
    assert_int_equal(probe.decisions, 4);
    telemetry_close(telemetry, NULL);
}

static void only_one_whole_line_is_relayed(void **state)
{
    (void)state;
    struct telemetry *telemetry = open_on_probe(true);
    sem_post(&probe.gate);
    int link = telemetry_connect_receiver(telemetry);
    AUTO_MESSAGE struct message origin = { 0 };
    assert_int_equal(message_receive(link, KIB, &origin), 0);
    static const char *const texts[] = { "{}\n", "", "{}", "{}\n\n", "{\n}\n", "{}\n{}" };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct error err;
        struct export_line line = { OTLP_LOGS, slice_of_string(texts[i]) };
        assert_int_equal(link_send_line(link, &line, NULL, &err), i == 0 ? 0 : -EIO);
    }
    telemetry_close(telemetry, NULL);
    close(link);
    assert_int_equal(probe.relayed, 1);
}

static void paths_are_remembered_up_to_the_limit(void **state)
{
    (void)state;
    struct seen_paths seen;
    seen_paths_init(&seen);
    for (int i = 0; i < SEEN_PATHS_MAX; i++) {
        char path[32];
        snprintf(path, sizeof(path), "/%d", i / 2);
        assert_false(i > 1 && seen_paths_add(&seen, path));
        snprintf(path, sizeof(path), "/%d", i);
        assert_true(seen_paths_add(&seen, path));
    }
    assert_true(seen_paths_add(&seen, "/0"));
    assert_int_equal(seen.count, 1);
    seen_paths_done(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_local_sink_loses_nothing),
        cmocka_unit_test(a_stalled_collector_holds_no_decision_up),
        cmocka_unit_test(a_flood_displaces_no_decision),
        cmocka_unit_test(only_one_whole_line_is_relayed),
        cmocka_unit_test(paths_are_remembered_up_to_the_limit),
        cmocka_unit_test(a_lone_record_is_delivered_while_the_run_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
