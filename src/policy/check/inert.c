/* Tests that no request can pass. One that would let more through than its author meant is refused,
 * and one that would let less through is a warning. */
#include "policy/check/field_test.h"
#include "policy/check/names.h"
#include "policy/check/spelling.h"
#include "policy/evaluate.h"

enum {
    TEXT_MAX = 4096,
    WARNINGS_MAX = 100,
    CONJUNCTS_MAX = 64,           /* that are compared with each other */
    COMPARISONS_MAX = 1000 * 1000 /* in the search for right spellings beside wrong ones */
};

#define ACTION_BIT(action) (1u << (action))
#define URL_ACTIONS (ACTION_BIT(ACTION_HTTP_REQUEST) | ACTION_BIT(ACTION_WEBSOCKET_CONNECT))
#define LINK_FOLLOWERS                                                                          \
    (ACTION_BIT(ACTION_FS_READ) | ACTION_BIT(ACTION_FS_WRITE) | ACTION_BIT(ACTION_SHELL_EXEC) | \
     ACTION_BIT(ACTION_SHELL_SPAWN))

/* What a test does to a request by holding. */
enum leaning {
    LEANS_TO_DENY = 1,
    LEANS_TO_PERMIT = 2,
    LEANS_EITHER_WAY = LEANS_TO_DENY | LEANS_TO_PERMIT,
};

struct inspection {
    const struct policy *policy;
    const struct policy_source *source;
    struct report report;
    const char *lead;
    struct strings *warnings;
    long comparisons_left;

    const struct rule *rule;
    unsigned actions;  /* of Box's own, in its scope */
    bool admits_tools; /* whose arguments can have any name and any spelling */
    bool has_finding;
    enum leaning leaning;
    bool is_temporal;
};

static struct buffer start_finding(const struct inspection *inspection)
{
    struct buffer text = buffer_with_limit(TEXT_MAX);
    rule_append_label(inspection->rule, &text);
    return text;
}

static void warn(struct inspection *inspection, const struct buffer *text)
{
    if (inspection->warnings->count < WARNINGS_MAX)
        strings_add_once(inspection->warnings, buffer_string(text));
}

static bool fails_open(const struct inspection *inspection)
{
    return (inspection->leaning & LEANS_TO_DENY) && !inspection->admits_tools;
}

static void add_finding(struct inspection *inspection, bool refuses, const char *lead,
                        uint32_t offset, const struct buffer *text)
{
    inspection->has_finding = true;
    if (!refuses) {
        warn(inspection, text);
    } else if (inspection->report.count == 0) {
        inspection->lead = lead;
        report_add(&inspection->report, offset, "%s", buffer_string(text));
    }
}

/* Takes `finding`. */
static void add_inert(struct inspection *inspection, uint32_t offset, char *finding)
{
    AUTO_BUFFER struct buffer text = start_finding(inspection);
    buffer_printf(&text, " %.*s", TEXT_MAX / 2 - 1, finding);
    free(finding);
    add_finding(inspection, fails_open(inspection), "policy has a test that never holds: ", offset,
                &text);
}
#define note_inert(inspection, offset, ...) \
    add_inert(inspection, offset, string_format(__VA_ARGS__))

static unsigned action_bit_of(struct value entity)
{
    for (unsigned i = 0; i < FIXED_ACTION_COUNT; i++)
        if (value_equal(schema_actions[i].entity, entity))
            return ACTION_BIT(i);
    return 0;
}

static const struct type *input_of(enum action action)
{
    return type_attribute(schema_actions[action].context, slice_of_string("input"))->type;
}

/* NULL for what is no text, or holds a NUL. */
static char *text_of(const struct field_test *test)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(POLICY_BYTES_MAX);
    for (size_t i = 0; i < test->count && test->parts[0]->value.kind == VALUE_STRING; i++) {
        buffer_append_string(&text, i ? WILDCARD : "");
        buffer_append(&text, test->parts[i]->value.bytes, test->parts[i]->value.len);
    }
    return test->parts[0]->value.kind == VALUE_STRING && strlen(buffer_string(&text)) == text.len
               ? string_copy(buffer_string(&text))
               : NULL;
}

static void append_text(struct buffer *out, const char *text, bool is_pattern)
{
    buffer_append_byte(out, '"');
    for (struct slice rest = slice_of_string(text); rest.len > 0;) {
        struct slice part = slice_take_before_any(&rest, WILDCARD);
        (is_pattern ? literal_append_pattern_part : literal_append_string_part)(out, part);
        buffer_append_string(out, slice_skip_prefix(&rest, WILDCARD) ? "*" : "");
    }
    buffer_append_byte(out, '"');
}

static struct buffer describe_test(const struct inspection *inspection,
                                   const struct field_test *test, const char *text,
                                   bool names_pattern)
{
    struct buffer finding = start_finding(inspection);
    buffer_printf(&finding, " compares %sinput.%.*s with %s", test->predicate ? "" : "context.",
                  SLICE_FORMAT(test->field), names_pattern ? "the pattern " : "");
    append_text(&finding, text, test->is_pattern);
    return finding;
}

/* A literal is wrong only if it is wrong for each action that has the field. */
static struct misspelling find_misspelling(const struct inspection *inspection, unsigned actions,
                                           const struct field_test *test, const char *text)
{
    struct misspelling first = { 0 };
    for (unsigned i = 0; i < FIXED_ACTION_COUNT; i++) {
        if (!(actions & ACTION_BIT(i)) || !type_attribute(input_of(i), test->field) ||
            (first.reason && i <= ACTION_FS_OTHER))
            continue;
        struct misspelling found =
            misspelling_find(inspection->source, i, test->field, text, test->is_pattern);
        if (found.reason && !first.reason) {
            first = found;
            continue;
        }
        free(found.text);
        if (!found.reason && first.kind != MISSPELLED_HOME) {
            free(first.text);
            return (struct misspelling){ 0 };
        }
    }
    return first;
}

struct right_spelling {
    struct slice field;
    struct slice text;
    long *comparisons_left;
    bool is_matched;
};

static void match_right_spelling(void *context, const struct field_test *test)
{
    struct right_spelling *right = context;
    --*right->comparisons_left;
    right->is_matched |= slice_equal(test->field, right->field) &&
                         test->parts[0]->value.kind == VALUE_STRING &&
                         pattern_matches(test->parts, test->count, right->text);
}

/* A careful author names both /bin/rm and /usr/bin/rm, and has lost nothing by it. */
static bool has_right_spelling(struct inspection *inspection, struct slice field, const char *text)
{
    if (!text || inspection->comparisons_left < 0)
        return false;
    const char *home = inspection->source->canonical_home;
    bool expands = slice_is(field, "cwd") && text[0] == '~' && home;
    AUTO_FREE char *whole = string_format("%s%s", expands ? home : "", &text[expands]);
    struct right_spelling right = { field, slice_of_string(whole), &inspection->comparisons_left,
                                    false };
    field_tests_in(inspection->rule, match_right_spelling, &right);
    return right.is_matched;
}

static bool is_operation_on_link(const struct node *node)
{
    return value_equal(node->value, schema_operations[FS_SYMLINK]) ||
           value_equal(node->value, schema_operations[FS_READ_LINK]);
}

/* Strands Box refuses these two mistakes in any rule. */
static bool is_always_refused(const struct inspection *inspection, const struct field_test *test,
                              enum misspelling_kind kind)
{
    return !inspection->is_temporal && !slice_is(test->field, "cwd") &&
           (kind == MISSPELLED_HOME ||
            (kind == MISSPELLED_LAST_SLASH && !(inspection->actions & URL_ACTIONS)));
}

static void warn_of_doubt(struct inspection *inspection, const struct field_test *test,
                          const char *text)
{
    bool is_path = slice_is(test->field, "path") || slice_is(test->field, "program_path");
    bool hides_home = is_path && (inspection->actions & ~URL_ACTIONS) &&
                      spelling_hides_home(inspection->source, text);
    if (!hides_home && !(slice_is(test->field, "program") && strchr(text, '/')))
        return;
    AUTO_BUFFER struct buffer finding = describe_test(inspection, test, text, hides_home);
    buffer_append_string(
        &finding, hides_home ? ", which names the operator home after a wildcard; a path under the "
                               "operator home is spelled ~/\u2026, so the pattern may match nothing"
                             : ", which matches only a first word spelled that way; compare "
                               "context.input.program_path to match the resolved binary");
    warn(inspection, &finding);
}

static bool may_spawn(const struct rule *rule)
{
    return rule->action.op == SCOPE_ANY ||
           rule_names_action(rule, schema_actions[ACTION_SHELL_SPAWN].entity);
}

/* It matters if some permit could start the program, and no forbid on shell:spawn names it. */
static void inspect_program(struct inspection *inspection, const struct field_test *test,
                            const char *name)
{
    const struct strings *known = inspection->source->shell_programs;
    if (!known || strings_contain(known, name) || strpbrk(name, "/" WILDCARD) ||
        !fails_open(inspection))
        return;
    struct right_spelling spawned = { test->field, slice_of_string(name),
                                      &inspection->comparisons_left, false };
    const struct document *document = &inspection->policy->document;
    bool is_permitted = false;
    for (size_t i = 0; i < document->rule_count && --inspection->comparisons_left > 0; i++) {
        const struct rule *rule = &document->rules[i];
        is_permitted |= !rule->is_forbid && may_spawn(rule);
        if (rule->is_forbid && may_spawn(rule))
            field_tests_in(rule, match_right_spelling, &spawned);
    }
    if (is_permitted && !spawned.is_matched && inspection->comparisons_left > 0)
        note_inert(
            inspection, test->parts[0]->offset,
            "looks for the program \"%s\" under shell:exec, which only shell programs raise; "
            "write shell:spawn, alone or beside it",
            name);
}

static void inspect_spelling(void *context, const struct field_test *test)
{
    struct inspection *inspection = context;
    unsigned actions =
        test->predicate ? action_bit_of(test->predicate->value) : inspection->actions;
    AUTO_FREE char *text = actions ? text_of(test) : NULL;
    if (!text)
        return;
    struct misspelling found = find_misspelling(inspection, actions, test, text);
    AUTO_FREE char *right = found.text;
    if (!found.reason) {
        warn_of_doubt(inspection, test, text);
        if (slice_is(test->field, "program") && (actions & ACTION_BIT(ACTION_SHELL_EXEC)) &&
            !(actions & ACTION_BIT(ACTION_SHELL_SPAWN)) && inspection->rule->is_forbid)
            inspect_program(inspection, test, text);
        return;
    }
    bool is_link = found.kind == MISSPELLED_AS_LINK;
    bool must_refuse = is_always_refused(inspection, test, found.kind);
    if (!must_refuse && ((is_link && !(actions & LINK_FOLLOWERS)) ||
                         has_right_spelling(inspection, test->field, right)))
        return;

    AUTO_BUFFER struct buffer finding = describe_test(inspection, test, text, test->is_pattern);
    buffer_printf(&finding, ", and %s", found.reason);
    bool is_pattern = test->is_pattern || (right && strchr(right, WILDCARD[0]));
    if (right && !(is_pattern && inspection->is_temporal)) {
        buffer_printf(&finding, "; write %s", is_pattern && !test->is_pattern ? "like " : "");
        append_text(&finding, right, is_pattern);
    } else if (right) {
        buffer_append_string(&finding, "; a temporal block matches only whole, exact values");
    }
    const struct rule *rule = inspection->rule;
    must_refuse |=
        fails_open(inspection) &&
        !(is_link && nodes_contain(rule->conditions, rule->condition_count, is_operation_on_link));
    add_finding(inspection, must_refuse,
                "policy compares an inert literal: ", test->parts[0]->offset, &finding);
}

/* `context has ...` or `context.input has ...` */
static void inspect_has(struct inspection *inspection, const struct node *node)
{
    bool is_of_context = node->children[0]->kind == NODE_CONTEXT;
    struct slice name = value_bytes(node->children[1]->value);
    if (is_of_context && !slice_is(name, "input")) {
        note_inert(inspection, node->children[1]->offset,
                   "tests for context.%.*s, and a request has only context.input",
                   SLICE_FORMAT(name));
        return;
    }
    if (is_of_context ? node->count < 3 : !node_is_input(node->children[0]))
        return;
    const struct node *field = node->children[1 + is_of_context];
    struct suggestion suggestion = { .given = value_bytes(field->value) };
    for (unsigned i = 0; i < FIXED_ACTION_COUNT; i++) {
        const struct type *input = input_of(i);
        if (type_attribute(input, suggestion.given))
            return;
        for (size_t j = 0; j < input->attribute_count && (inspection->actions & ACTION_BIT(i)); j++)
            suggestion_offer(&suggestion, input->attributes[j].name);
    }
    if (inspection->admits_tools || !inspection->actions)
        return;
    note_inert(inspection, field->offset, "tests for the field `%.*s`, which no action has%s%.*s%s",
               SLICE_FORMAT(suggestion.given), suggestion.best.ptr ? "; write `" : "",
               (int)suggestion.best.len, (const char *)suggestion.best.ptr ?: "",
               suggestion.best.ptr ? "`" : "");
}

static void inspect_predicate(struct inspection *inspection, const struct node *node)
{
    unsigned action = action_bit_of(node->value);
    bool is_outcome = !slice_is(node->name, "request");
    if (action >= ACTION_BIT(ACTION_SHELL_EXEC) && slice_is(node->name, "error"))
        note_inert(inspection, node->offset,
                   "looks for an `error` event of %.*s, which has none; write `response`",
                   SLICE_FORMAT(entity_id(node->value)));
    for (size_t i = 0; i < node->count; i++) {
        struct slice name = node->children[i]->name, rest = name;
        if (slice_is(name, "requestId") ||
            (is_outcome &&
             (action & (ACTION_BIT(ACTION_NET_CONNECT) | ACTION_BIT(ACTION_TCP_CONNECT))) &&
             slice_skip_prefix(&rest, "input.ip")))
            note_inert(inspection, node->children[i]->offset,
                       "matches on `%.*s`, which no `%.*s` event has", SLICE_FORMAT(name),
                       SLICE_FORMAT(node->name));
    }
}

struct conjunction {
    struct field_test tests[CONJUNCTS_MAX];
    size_t count;
};

static void keep_test(void *context, const struct field_test *test)
{
    struct conjunction *conjunction = context;
    if (conjunction->count < CONJUNCTS_MAX)
        conjunction->tests[conjunction->count++] = *test;
}

/* `&&` where `||` was meant. */
static void inspect_conjunction(struct inspection *inspection, struct node *const *items,
                                size_t count)
{
    AUTO_FREE struct conjunction *conjunction = NEW(struct conjunction);
    for (size_t i = 0; i < count; i++)
        if (items[i]->kind == NODE_EQUAL || items[i]->kind == NODE_LIKE)
            field_tests_of(items[i], keep_test, conjunction);
    for (size_t i = 0; i < conjunction->count; i++) {
        const struct field_test *test = &conjunction->tests[i];
        for (const struct field_test *other = conjunction->tests; other < test; other++)
            if (slice_equal(test->field, other->field) && !field_tests_overlap(test, other))
                note_inert(inspection, test->parts[0]->offset,
                           "needs context.input.%.*s to be two different things at once; for "
                           "either of them, write `||`",
                           SLICE_FORMAT(test->field));
    }
}

static enum leaning opposite(enum leaning leaning)
{
    return leaning == LEANS_EITHER_WAY ? leaning : LEANS_EITHER_WAY - leaning;
}

static void inspect(struct inspection *inspection, const struct node *node, enum leaning leaning,
                    bool is_temporal)
{
    inspection->leaning = node->kind == NODE_NOT_EQUAL ? opposite(leaning) : leaning;
    inspection->is_temporal = is_temporal;
    field_tests_of(node, inspect_spelling, inspection);
    if (node->kind == NODE_HAS)
        inspect_has(inspection, node);
    else if (node->kind == NODE_PREDICATE)
        inspect_predicate(inspection, node);
    else if (node->kind == NODE_AND)
        inspect_conjunction(inspection, node->children, node->count);
    for (size_t i = 0; i < node->count; i++) {
        bool is_operand = node_is_comparison(node) || (node->kind == NODE_IF && i == 0);
        inspect(inspection, node->children[i],
                is_operand               ? LEANS_EITHER_WAY
                : node->kind == NODE_NOT ? opposite(leaning)
                                         : leaning,
                is_temporal || node->kind == NODE_TEMPORAL);
    }
}

static bool is_false(const struct node *node)
{
    return node->kind == NODE_LITERAL && value_equal(node->value, value_of_bool(false));
}

/* The types alone can rule out each action. `when { false }` is how a rule is switched off. */
static bool types_admit_an_action(const struct inspection *inspection)
{
    const struct rule *rule = inspection->rule;
    if (nodes_contain(rule->conditions, rule->condition_count, is_false))
        return true;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE struct report *unread = NEW(struct report);
    struct validation validation = { inspection->policy, rule, unread, &arena };
    for (unsigned i = 0; i < FIXED_ACTION_COUNT; i++)
        if ((inspection->actions & ACTION_BIT(i)) &&
            check_conditions(&validation, &schema_actions[i]))
            return true;
    return false;
}

static void inspect_rule(struct inspection *inspection, const struct rule *rule)
{
    bool is_bare = rule->action.op == SCOPE_ANY;
    inspection->rule = rule;
    inspection->has_finding = false;
    inspection->actions = is_bare ? ACTION_BIT(FIXED_ACTION_COUNT) - 1 : 0;
    inspection->admits_tools = is_bare && inspection->policy->server_count > 0;
    for (size_t i = 0; i < rule->action.count; i++) {
        unsigned action = action_bit_of(rule->action.entities[i]->value);
        inspection->actions |= action;
        inspection->admits_tools |= !action;
    }
    enum leaning leaning = rule->is_forbid ? LEANS_TO_DENY : LEANS_TO_PERMIT;
    for (size_t i = 0; i < rule->condition_count; i++)
        inspect(inspection, rule->conditions[i], leaning, false);
    inspection->leaning = leaning;
    if (rule->condition_count > 1)
        inspect_conjunction(inspection, rule->conditions, rule->condition_count);
    if (rule->condition_count > 0 && !inspection->has_finding && !inspection->admits_tools &&
        !types_admit_an_action(inspection))
        note_inert(inspection, rule->conditions[0]->offset,
                   "tests for a field, an operation or an action that none of its actions has");
}

int check_inert_tests(const struct policy *policy, const struct policy_source *source,
                      struct strings *warnings, struct error *err)
{
    struct inspection inspection = { .policy = policy,
                                     .source = source,
                                     .warnings = warnings,
                                     .comparisons_left = COMPARISONS_MAX };
    for (size_t i = 0; i < policy->document.rule_count && inspection.report.count == 0; i++)
        inspect_rule(&inspection, &policy->document.rules[i]);
    return inspection.report.count == 0
               ? 0
               : policy_refuse(policy, &inspection.report, inspection.lead, "", err);
}
