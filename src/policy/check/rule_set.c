/* Mistakes in how the rules of one policy stand to each other. */
#include "policy/check/check.h"

enum {
    LABEL_MAX = 512,
    CAP_WARNINGS_MAX = 100,
    CAP_PAIRS_MAX = 20000000,
};

static int compare_ids(const void *a, const void *b)
{
    const struct rule *left = *(const struct rule *const *)a,
                      *right = *(const struct rule *const *)b;
    int order = name_compare(left->id, right->id);
    return order ? order : (left > right) - (left < right);
}

static int check_ids(const struct policy *policy, struct error *err)
{
    const struct document *document = &policy->document;
    AUTO_FREE const struct rule **named = memory_zeroed(document->rule_count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < document->rule_count; i++)
        if (document->rules[i].id.len > 0)
            named[count++] = &document->rules[i];
    qsort(named, count, sizeof(void *), compare_ids);

    struct report report = { 0 };
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && slice_equal(named[end]->id, named[first]->id))
            end++;
        if (end - first == 1)
            continue;
        AUTO_BUFFER struct buffer text = buffer_with_limit(2 * LABEL_MAX);
        literal_append_string(&text, named[first]->id);
        for (size_t i = first; i < end; i++)
            buffer_printf(&text, "%s%zu", i == first ? ") is on rules " : ", ",
                          named[i]->index + 1);
        report_add(&report, named[first + 1]->offset, "@id(%s", buffer_string(&text));
    }
    if (report.count == 0)
        return 0;
    return policy_refuse(policy, &report, "policy gives one @id to more than one rule: ",
                         "; a denial and a telemetry record name a rule by its @id, so give each "
                         "rule its own @id",
                         err);
}

static char *numbered_label(const struct rule *rule)
{
    AUTO_BUFFER struct buffer label = buffer_with_limit(LABEL_MAX);
    rule_append_label(rule, &label);
    return string_format("%s (rule %zu)", buffer_string(&label), rule->index + 1);
}

static int check_reserved_action(const struct policy *policy, struct error *err)
{
    struct report report = { 0 };
    for (size_t i = 0; i < policy->document.rule_count; i++) {
        const struct rule *rule = &policy->document.rules[i];
        bool is_only_reserved = rule->action.count > 0;
        for (size_t j = 0; j < rule->action.count; j++)
            is_only_reserved &= value_equal(rule->action.entities[j]->value,
                                            schema_actions[ACTION_FS_OTHER].entity);
        if (!is_only_reserved)
            continue;
        AUTO_FREE char *label = numbered_label(rule);
        report_add(&report, rule->action.entities[0]->offset,
                   "%s names only the reserved action \"fs:other\"", label);
    }
    if (report.count == 0)
        return 0;
    return policy_refuse(policy, &report, "policy names only a reserved action: ",
                         "; no operation raises it, so the rule cannot match; name fs:read, "
                         "fs:write, fs:delete, or fs:move, alone or beside fs:other",
                         err);
}

/* For principals and resources. */
static bool is_open_or_same(const struct constraint *plain, const struct constraint *cap)
{
    if (plain->op == SCOPE_ANY && plain->type.len == 0)
        return true;
    return plain->op == cap->op && slice_equal(plain->type, cap->type) &&
           (plain->count == 0 || value_equal(plain->entities[0]->value, cap->entities[0]->value));
}

static bool includes_actions(const struct constraint *plain, const struct constraint *cap,
                             long *budget)
{
    if (plain->op == SCOPE_ANY || cap->op == SCOPE_ANY)
        return plain->op == SCOPE_ANY;
    for (size_t i = 0; i < cap->count; i++) {
        size_t j = 0;
        while (j < plain->count && !value_equal(plain->entities[j]->value, cap->entities[i]->value))
            j++;
        *budget -= (long)j;
        if (j == plain->count || *budget < 0)
            return false;
    }
    return true;
}

static bool overlaps(const struct rule *plain, const struct rule *cap, long *budget)
{
    return is_open_or_same(&plain->principal, &cap->principal) &&
           includes_actions(&plain->action, &cap->action, budget) &&
           (plain->resource.op != SCOPE_EQUAL || cap->resource.op != SCOPE_EQUAL ||
            is_open_or_same(&plain->resource, &cap->resource));
}

static bool is_unconditional(const struct rule *rule)
{
    for (size_t i = 0; i < rule->condition_count; i++)
        if (rule->conditions[i]->kind != NODE_LITERAL ||
            !value_equal(rule->conditions[i]->value, value_of_bool(true)))
            return false;
    return true;
}

static void check_pair(const struct rule *plain, const struct rule *cap, struct report *report,
                       struct strings *warnings)
{
    bool is_refused = is_unconditional(plain) && is_open_or_same(&plain->resource, &cap->resource);
    if (!is_refused && warnings->count == CAP_WARNINGS_MAX)
        return;
    AUTO_FREE char *cap_label = numbered_label(cap), *plain_label = numbered_label(plain);
    AUTO_FREE char *finding = string_format(
        "%s carries a temporal clause beside %s, which %s", cap_label, plain_label,
        is_refused ? "permits the same action with no condition; a permit cannot narrow another "
                     "permit, so write the cap as a forbid"
                   : "also permits that action; the budget is inert for every request the other "
                     "rule admits, so write a cap as a forbid");
    if (is_refused)
        report_add(report, cap->offset, "%s", finding);
    else
        strings_add(warnings, finding);
}

static int check_caps(const struct policy *policy, struct strings *warnings, struct error *err)
{
    const struct document *document = &policy->document;
    struct report report = { 0 };
    long budget = CAP_PAIRS_MAX;
    for (size_t i = 0; i < document->rule_count; i++) {
        const struct rule *cap = &document->rules[i];
        if (cap->is_forbid || cap->block_count == 0)
            continue;
        for (size_t j = 0; j < document->rule_count && report.omitted == 0; j++) {
            const struct rule *plain = &document->rules[j];
            if (--budget < 0)
                return error_set(err, -E2BIG,
                                 "comparing its temporal permits with its other rules takes more "
                                 "than the limit of %d steps",
                                 CAP_PAIRS_MAX);
            if (!plain->is_forbid && plain->block_count == 0 && overlaps(plain, cap, &budget))
                check_pair(plain, cap, &report, warnings);
        }
    }
    if (report.count == 0)
        return 0;
    return policy_refuse(policy, &report, "policy writes a cap as a permit: ", "", err);
}

int check_rule_set(const struct policy *policy, struct strings *warnings, struct error *err)
{
    int r = check_ids(policy, err) ?: check_reserved_action(policy, err);
    return r < 0 ? r : check_caps(policy, warnings, err);
}
