/* The paths that forbids name, for a caller that knows which of them are ever asked about. */
#include "lib/base/memory.h"
#include "policy/check/field_test.h"
#include "policy/loaded.h"

struct search {
    const struct policy *policy;
    const struct rule *rule;
    forbidden_path_visitor *visit;
    void *context;
};

static bool concerns_only_files(const struct rule *rule)
{
    for (size_t i = 0; i < rule->action.count; i++) {
        struct slice id = entity_id(rule->action.entities[i]->value);
        if (!slice_skip_prefix(&id, "fs:"))
            return false;
    }
    return rule->action.count > 0;
}

static void visit_test(void *context, const struct field_test *test)
{
    const struct search *search = context;
    if (!slice_is(test->field, "path") || test->parts[0]->value.kind != VALUE_STRING)
        return;
    struct slice start = value_bytes(test->parts[0]->value);
    const char *home = slice_skip_prefix(&start, "~") ? search->policy->home : "";
    AUTO_FREE char *path = string_format("%s%.*s", home, SLICE_FORMAT(start));
    AUTO_BUFFER struct buffer label = buffer_with_limit(POLICY_BYTES_MAX);
    rule_append_label(search->rule, &label);
    search->visit(search->context, buffer_string(&label), path, test->count > 1);
}

void policy_visit_forbidden_paths(const struct policy *policy, forbidden_path_visitor *visit,
                                  void *context)
{
    for (size_t i = 0; i < policy->document.rule_count; i++) {
        const struct rule *rule = &policy->document.rules[i];
        if (rule->is_forbid && concerns_only_files(rule))
            field_tests_affirmed(rule, visit_test,
                                 &(struct search){ policy, rule, visit, context });
    }
}
