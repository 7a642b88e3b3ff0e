/* The body of a stored event, and a page of rows. */
#include "fuzz.h"

#include "policy/codec.h"
#include "policy/decide.h"
#include "policy/temporal/archive.h"
#include "policy/temporal/monitor.h"

static void check_round_trip(struct slice input)
{
    AUTO_ARENA struct arena arena = { 0 };
    for (struct value value; (value = value_decode(&input, &arena)).kind;) {
        AUTO_OUTPUT(encoded);
        value_encode(&encoded, value);
        struct slice rest = buffer_slice(&encoded);
        REQUIRE(value_decode(&rest, &arena).kind == value.kind && rest.len == 0);
    }
}

/* Each table has two pages, at the times 1 and 2. The first line of the input is their totals. */
static const char *read_page(void *context, struct archive_page *page, bool wants_rows)
{
    (void)wants_rows;
    page->rows = *(const struct slice *)context;
    page->totals = slice_take_field(&page->rows, '\n');
    page->last_ns = page->last_ns < 1 ? 1 : 2;
    return NULL;
}

static void decide_with_pages(struct slice input)
{
    struct policy_source source = {
        .text = slice_of_string(
            "permit() when temporal { sum_within(n, 1h, Action::\"a\"::request{n: n}) >= 0 };"
            "permit() when temporal { exists (n: Long). formerly within 1h "
            "Action::\"a\"::request{n: n} && n > 5 };"),
        .skips_validation = true,
    };
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    REQUIRE(policy_load(&source, NULL, &policy, &err) == 0);
    monitor_use_archive(policy_monitor(policy), (struct archive){ read_page, &input, 2 });
    struct decision decision;
    for (int64_t time_ns = 3; time_ns < 5; time_ns++)
        policy_decide(policy, &(struct request){ ACTION_FS_READ, .fs.path = "a" }, time_ns,
                      &decision);
}

void fuzz(struct slice input)
{
    check_round_trip(input);
    decide_with_pages(input);
    struct policy_source source = {
        .text = slice_of_string(
            "permit() when temporal { sum_within(n, 1h, Action::\"a\"::request{n: n}) >= 0 };"),
        .skips_validation = true,
    };
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    REQUIRE(policy_load(&source, NULL, &policy, &err) == 0);
    if (monitor_restore(policy_monitor(policy), &(struct stored_event){ .body = input }))
        return;
    struct decision decision;
    policy_decide(policy, &(struct request){ ACTION_FS_READ, .fs.path = "a" }, 1, &decision);
    REQUIRE(decision.cause != CAUSE_FAULT);
}
