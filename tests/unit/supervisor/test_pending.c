/* Decisions that wait for an approver. */
#include <poll.h>

#include "lib/base/memory.h"
#include "policy/policy.h"
#include "supervisor/decide/enforcer.h"
#include "unit.h"

static struct enforcer *enforcer;
static struct buffer denial = { .max_len = MIB };
static uint64_t offered_id;
static bool takes_questions;

static bool take(void *context, uint64_t id, const struct question *question)
{
    (void)context;
    (void)question;
    offered_id = id;
    return takes_questions;
}

static int load(void **state)
{
    (void)state;
    static const char text[] =
        "permit (action == Box::Action::\"fs:read\") when { context.input.path == \"/open\" };"
        "@id(\"shut\") forbid (action == Box::Action::\"fs:read\")"
        " when { context.input.path == \"/shut\" };"
        "forbid (action == Box::Action::\"fs:read\") when temporal { count_within(1h,"
        " Box::Action::\"fs:read\"::request{ input.path: \"/once\" }) > 1 };";
    AUTO_STRINGS struct strings warnings = { 0 };
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    takes_questions = true;
    if (policy_load(&(struct policy_source){ .text = slice_of_string(text) }, &warnings, &policy,
                    &err) < 0)
        return -1;
    return enforcer_new(&(struct enforcer_options){ .policy = policy, .approver.take = take },
                        &enforcer, &err);
}

static int unload(void **state)
{
    (void)state;
    enforcer_free(take_ptr(&enforcer));
    buffer_done(&denial);
    return 0;
}

#define READING(path, ...)                                                               \
    (&(struct question){ .request = { ACTION_FS_READ, .fs = { path, FS_READ_CONTENT } }, \
                         __VA_ARGS__ })

static bool is_ready(const struct pending_decision *pending)
{
    return poll(&(struct pollfd){ pending_decision_fd(pending), POLLIN, 0 }, 1, 0) == 1;
}

static void others_are_decided_while_one_waits(void **state)
{
    (void)state;
    struct pending_decision *first, *second, *unused;
    assert_int_equal(enforcer_ask(enforcer, READING("/once"), &denial, &first), ANSWER_PENDING);
    uint64_t first_id = offered_id;
    assert_int_equal(enforcer_ask(enforcer, READING("/open"), &denial, &unused), ANSWER_PERMIT);
    assert_int_equal(enforcer_ask(enforcer, READING("/other"), &denial, &second), ANSWER_PENDING);
    assert_int_equal(offered_id, first_id + 2);

    assert_true(enforcer_answer(enforcer, first_id, VERDICT_PERMIT));
    assert_false(enforcer_answer(enforcer, first_id, VERDICT_DENY));
    assert_true(is_ready(first) && !is_ready(second));
    assert_int_equal(enforcer_collect(enforcer, first, READING("/once"), &denial), ANSWER_PERMIT);
    assert_int_equal(denial.len, 0);
    assert_true(enforcer_answer(enforcer, offered_id, VERDICT_DENY));
    assert_int_equal(enforcer_collect(enforcer, second, READING("/other"), &denial), ANSWER_DENIAL);
    assert_non_null(strstr(buffer_string(&denial), "'/other' [default-deny]"));

    assert_int_equal(enforcer_ask(enforcer, READING("/open"), NULL, &unused), ANSWER_PERMIT);
    assert_int_equal(enforcer_ask(enforcer, READING("/once"), NULL, &unused), ANSWER_DENIAL);
}

static void a_withdrawn_question_is_denied(void **state)
{
    (void)state;
    struct pending_decision *pending;
    assert_int_equal(enforcer_ask(enforcer, READING("/a"), NULL, &pending), ANSWER_PENDING);
    assert_int_equal(enforcer_collect(enforcer, pending, READING("/a"), NULL), ANSWER_DENIAL);
    assert_false(enforcer_answer(enforcer, offered_id, VERDICT_PERMIT));
}

static void nothing_waits_once_the_run_ends(void **state)
{
    (void)state;
    struct pending_decision *pending;
    assert_int_equal(enforcer_ask(enforcer, READING("/a"), NULL, &pending), ANSWER_PENDING);
    enforcer_end_waits(enforcer);
    assert_true(is_ready(pending));
    assert_int_equal(enforcer_collect(enforcer, pending, READING("/a"), NULL), ANSWER_DENIAL);
    assert_int_equal(enforcer_decide(enforcer, READING("/a"), NULL), VERDICT_DENY);
}

static void only_a_default_denial_can_wait(void **state)
{
    (void)state;
    struct pending_decision *unused;
    struct refusal refusal = { "gate", "no" };
    assert_int_equal(enforcer_ask(enforcer, READING("/shut"), &denial, &unused), ANSWER_DENIAL);
    assert_non_null(strstr(buffer_string(&denial), "[policy: shut]"));
    assert_int_equal(enforcer_ask(enforcer, READING("/open", .overturn = refusal), NULL, &unused),
                     ANSWER_REFUSAL);
    assert_int_equal(enforcer_ask(enforcer, READING("/a", .overturn = refusal), NULL, &unused),
                     ANSWER_DENIAL);
    assert_int_equal(enforcer_ask(enforcer, READING("/a"), NULL, NULL), ANSWER_DENIAL);
    takes_questions = false;
    assert_int_equal(enforcer_ask(enforcer, READING("/a"), NULL, &unused), ANSWER_DENIAL);
}

static void a_flood_of_questions_is_bounded(void **state)
{
    (void)state;
    struct pending_decision *pending[PENDING_DECISIONS_MAX + 1];
    for (size_t i = 0; i < ARRAY_LEN(pending); i++)
        assert_int_equal(enforcer_ask(enforcer, READING("/a"), NULL, &pending[i]),
                         i < PENDING_DECISIONS_MAX ? ANSWER_PENDING : ANSWER_DENIAL);
    for (size_t i = 0; i < PENDING_DECISIONS_MAX; i++)
        enforcer_collect(enforcer, pending[i], READING("/a"), NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(others_are_decided_while_one_waits, load, unload),
        cmocka_unit_test_setup_teardown(a_withdrawn_question_is_denied, load, unload),
        cmocka_unit_test_setup_teardown(nothing_waits_once_the_run_ends, load, unload),
        cmocka_unit_test_setup_teardown(only_a_default_denial_can_wait, load, unload),
        cmocka_unit_test_setup_teardown(a_flood_of_questions_is_bounded, load, unload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
