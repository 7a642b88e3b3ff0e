/* The body of a stored event. */
#include "fuzz.h"

#include "policy/codec.h"
#include "policy/decide.h"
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

void fuzz(struct slice input)
{
    check_round_trip(input);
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
    REQUIRE(decision.reason != REASON_FAULT);
}
