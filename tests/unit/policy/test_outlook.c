/* The static answers about trees of files, held against the evaluator. */
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/decide.h"
#include "policy/outlook.h"
#include "unit.h"

#define HOME "/h/u"
#define READ FS_OPERATION_BIT(FS_READ_CONTENT)
#define STAT FS_OPERATION_BIT(FS_READ_METADATA)
#define PICK(choices) ((choices)[roll(ARRAY_LEN(choices))])

enum {
    POLICY_COUNT = 1500
};

static const char *const paths[] = {
    "/",          "/a",         "/a/a",        "/a/b",        "/ab",         "/b",
    "/h",         "/h/a",       "/h/ua",       HOME,          HOME "/a",     HOME "/a/a",
    HOME "/a/b",  HOME "/a/ab", HOME "/a/b/a", HOME "/a/b/b", HOME "/a/b/c", HOME "/ab",
    HOME "/ab/a", HOME "/b",    HOME "/b/a",   HOME "/b/a/b", HOME "/c",     HOME "/c/c",
};
static const enum fs_operation operations[] = { FS_READ_CONTENT, FS_READ_METADATA, FS_CREATE_DIR };

static unsigned short seed[3];

static size_t roll(size_t sides)
{
    return (size_t)nrand48(seed) % sides;
}

static struct policy *load(const char *text)
{
    struct policy_source source = { .text = slice_of_string(text),
                                    .canonical_home = HOME,
                                    .skips_validation = true };
    struct policy *policy;
    struct error err;
    if (policy_load(&source, NULL, &policy, &err) < 0)
        fail_msg("%s", err.text);
    return policy;
}

static void append_literal(struct buffer *out, bool is_pattern)
{
    static const char *const starts[] = { "~", "~", "~", "~", "", "/h", "a" };
    static const char *const pieces[] = { "/a", "/a", "/b", "/b", "b", "/", "/.." };
    buffer_printf(out, "\"%s%s", is_pattern && roll(6) == 0 ? "*" : "", PICK(starts));
    for (size_t i = roll(4); i > 0; i--)
        buffer_printf(out, "%s%s", is_pattern && roll(8) == 0 ? "*" : "", PICK(pieces));
    buffer_printf(out, "%s\"", !is_pattern || roll(5) == 0 ? "" : roll(3) ? "/*" : "*");
}

/* In a form, E is an expression, P the path, L a string and G a pattern. */
static void append_expression(struct buffer *out, int depth)
{
    static const char *const joints[] = {
        "(E && E)", "(E || E)", "(E || E)", "!(E)", "(if E then E else E)", "((E) == (E))"
    };
    static const char *const tests[] = { "P like G", "P like G", "P like G",          "P == L",
                                         "L == P",   "P != L",   "[L, L].contains(P)" };
    static const char *const others[] = {
        "true",
        "false",
        "context.input has path",
        "context.input has host",
        "context.input.operation == Box::FsReadOperation::\"read_metadata\"",
        "action == Box::Action::\"fs:read\"",
        "9223372036854775807 + 1 > 0",
        "{ a: context.input }.a.path == L",
        "[P, L].contains(L)",
        "temporal { formerly within 1h Box::Action::\"fs:read\"::request{ input.path: L } }",
        ("temporal { formerly within 1h Box::Action::\"fs:read\"::response{ input.operation: "
         "Box::FsReadOperation::\"read_content\", input.path: context.input.path } }"),
    };
    const char *form = depth > 0 && roll(2) ? PICK(joints) : roll(4) ? PICK(tests) : PICK(others);
    for (; *form; form++) {
        if (*form == 'E')
            append_expression(out, depth - 1);
        else if (*form == 'L' || *form == 'G')
            append_literal(out, *form == 'G');
        else if (*form == 'P')
            buffer_append_string(out, "context.input.path");
        else
            buffer_append_byte(out, (uint8_t)*form);
    }
}

static void append_policy(struct buffer *out)
{
    static const char *const scopes[] = {
        "action",
        "action == Box::Action::\"fs:read\"",
        "action in [Box::Action::\"fs:write\", Box::Action::\"fs:read\"]",
        "action == Box::Action::\"fs:write\"",
        "principal == Box::Agent::\"other\"",
    };
    for (size_t rules = 1 + roll(5); rules > 0; rules--) {
        buffer_printf(out, "%s (%s)", roll(3) ? "permit" : "forbid", PICK(scopes));
        for (size_t clauses = roll(12) ? 1 + (roll(4) == 0) : 0; clauses > 0; clauses--) {
            buffer_append_string(out, roll(6) ? " when { " : " unless { ");
            append_expression(out, 2);
            buffer_append_string(out, " }");
        }
        buffer_append_string(out, ";\n");
    }
}

struct observation {
    bool is_permitted;
    bool is_stored;
};

static struct observation ask(struct policy *policy, enum fs_operation operation, const char *path)
{
    static int64_t time_ns;
    AUTO_FREE char *spelling = path_abbreviate(path, HOME);
    struct request request = { fs_operation_action(operation),
                               .fs = { spelling, operation, NULL } };
    struct decision decision;
    policy_decide(policy, &request, ++time_ns, &decision);
    struct observation seen = { decision.cause == CAUSE_PERMITTED, decision.stored.body.len > 0 };
    struct stored_event stored;
    assert_null(policy_report(policy, &request, &(struct outcome){ 0 }, ++time_ns, &stored));
    seen.is_stored |= stored.body.len > 0;
    return seen;
}

static void check_listing(struct policy *policy, enum fs_operation operation,
                          const struct observation *seen, const char *text)
{
    AUTO_STRINGS struct strings trees = { 0 }, singles = { 0 };
    policy_list_permitted(policy, FS_OPERATION_BIT(operation), &trees, &singles);
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        bool is_listed = strings_contain(&singles, paths[i]);
        for (size_t j = 0; j < trees.count; j++)
            is_listed |= path_is_within(paths[i], trees.items[j]);
        if (seen[i].is_permitted && !is_listed)
            fail_msg("%s is permitted but not listed by\n%s", paths[i], text);
    }
}

static void check_operation(struct policy *policy, enum fs_operation operation, const char *text,
                            size_t *answer_counts)
{
    struct observation seen[ARRAY_LEN(paths)];
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        seen[i] = ask(policy, operation, paths[i]);
    check_listing(policy, operation, seen, text);

    unsigned bit = FS_OPERATION_BIT(operation);
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        for (enum extent extent = EXTENT_PATH; extent <= EXTENT_BENEATH; extent++) {
            enum outlook outlook = policy_outlook(policy, bit, paths[i], extent);
            bool is_observed = policy_observes_files(policy, bit, paths[i], extent);
            answer_counts[outlook] += extent == EXTENT_BENEATH;
            if (extent == EXTENT_PATH && outlook == OUTLOOK_DEPENDS && !strstr(text, "temporal"))
                fail_msg("no answer for %s from\n%s", paths[i], text);
            for (size_t j = 0; j < ARRAY_LEN(paths); j++) {
                if (extent == EXTENT_PATH ? i != j : !path_is_beneath(paths[j], paths[i]))
                    continue;
                enum outlook wrong =
                    seen[j].is_permitted ? OUTLOOK_NEVER_PERMITTED : OUTLOOK_ALWAYS_PERMITTED;
                if (outlook == wrong || (seen[j].is_stored && !is_observed))
                    fail_msg("%s contradicts the answer for %s in\n%s", paths[j], paths[i], text);
            }
        }
    }
}

static void agrees_with_the_evaluator_on_random_policies(void **state)
{
    (void)state;
    size_t answer_counts[OUTLOOK_ALWAYS_PERMITTED + 1] = { 0 };
    for (size_t i = 0; i < POLICY_COUNT; i++) {
        AUTO_BUFFER struct buffer text = buffer_with_limit(MIB);
        append_policy(&text);
        AUTO_POLICY struct policy *policy = load(buffer_string(&text));
        for (size_t j = 0; j < ARRAY_LEN(operations); j++)
            check_operation(policy, operations[j], buffer_string(&text), answer_counts);
    }
    for (size_t i = 0; i < ARRAY_LEN(answer_counts); i++)
        assert_true(answer_counts[i] > POLICY_COUNT);
}

static const char usual_policy[] =
    "permit (action in [Box::Action::\"fs:read\", Box::Action::\"fs:write\"])"
    " when { context.input.path == \"~/app\" || context.input.path like \"~/app/*\" };"
    "permit (action == Box::Action::\"fs:read\") when { context.input has path }"
    " when { [\"~/.gitconfig\", \"~/a/../b\"].contains(context.input.path) };"
    "permit (action == Box::Action::\"shell:exec\");"
    "forbid (action) when { context.input has path && context.input.path like \"~/app/key/*\" };"
    "forbid (action == Box::Action::\"fs:read\") when { context.input.path like \"*/.env\" &&"
    " context.input.operation == Box::FsReadOperation::\"read_content\" };"
    "forbid (action == Box::Action::\"net:connect\") when temporal { formerly within 1h"
    " Box::Action::\"fs:read\"::response{ input.path: \"~/app/src/secret\","
    " input.operation: Box::FsReadOperation::\"read_content\" } };";

static void settles_what_a_usual_policy_settles(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        unsigned operations;
        enum outlook outlook;
        bool is_observed;
    } cases[] = {
        { HOME "/app/src", STAT, OUTLOOK_ALWAYS_PERMITTED, false },
        { HOME "/app/src", READ, OUTLOOK_DEPENDS, true },
        { HOME "/app/doc", READ | STAT, OUTLOOK_DEPENDS, false },
        { HOME "/app", STAT, OUTLOOK_DEPENDS, false },
        { HOME "/app/key/old", FS_EVERY_OPERATION, OUTLOOK_NEVER_PERMITTED, false },
        { HOME "/apple", FS_EVERY_OPERATION, OUTLOOK_NEVER_PERMITTED, false },
        { "/etc", FS_EVERY_OPERATION, OUTLOOK_NEVER_PERMITTED, false },
        { "/h", READ, OUTLOOK_DEPENDS, true },
    };
    AUTO_POLICY struct policy *policy = load(usual_policy);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(policy_outlook(policy, cases[i].operations, cases[i].path, EXTENT_TREE),
                         cases[i].outlook);
        assert_int_equal(
            policy_observes_files(policy, cases[i].operations, cases[i].path, EXTENT_TREE),
            cases[i].is_observed);
    }
}

static void lists_only_the_places_that_permits_name(void **state)
{
    (void)state;
    AUTO_POLICY struct policy *policy = load(usual_policy);
    AUTO_STRINGS struct strings trees = { 0 }, singles = { 0 };
    policy_list_permitted(policy, FS_EVERY_OPERATION, &trees, &singles);
    AUTO_FREE char *tree_text = strings_join(&trees, " "), *path_text = strings_join(&singles, " ");
    assert_string_equal(tree_text, HOME "/app");
    assert_string_equal(path_text, HOME "/app " HOME "/.gitconfig");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_evaluator_on_random_policies),
        cmocka_unit_test(settles_what_a_usual_policy_settles),
        cmocka_unit_test(lists_only_the_places_that_permits_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
