
#include "policy/check/check.h"
#include "policy/check/field_test.h"
#include "policy/evaluate.h"
#include "policy/loaded.h"
#include "policy/syntax/parser.h"
#include "policy/temporal/monitor.h"

int policy_refuse(const struct policy *policy, const struct report *report, const char *lead,
                  const char *tail, struct error *err)
{
    AUTO_FREE char *text = report_describe(report, tail, policy->path, policy->source);
    return error_set(err, -EINVAL, "%s%s", lead, text);
}

static int parse(struct policy *policy, struct slice text, struct error *err)
{
    if (text.len > POLICY_BYTES_MAX)
        return error_set(err, -EFBIG, "it is larger than the limit of %d MiB",
                         POLICY_BYTES_MAX >> 20);
    struct report report = { 0 };
    struct document *document = &policy->document;
    policy->source = source_normalise(text, &policy->arena, &report);
    if (report.count > 0 || !document_parse(policy->source, &policy->arena, document, &report))
        return policy_refuse(policy, &report, "failed to parse policy source: dogwood parse: ", "",
                             err);
    if (document->provider_call) {
        report_add(&report, document->provider_call->offset,
                   "information providers are not enabled in this build");
        return policy_refuse(policy, &report, "failed to parse policy source: dogwood: ", "", err);
    }
    if (document->template_slot) {
        report_add(&report, document->template_slot->offset,
                   "policy is not static: it has the template slot `%.*s`",
                   SLICE_FORMAT(document->template_slot->name));
        return policy_refuse(policy, &report, "policy fails schema validation: dogwood lower: ", "",
                             err);
    }
    return 0;
}

/* Returns false if the rule is already the list's last. */
static bool list_add(struct arena *arena, struct rule_list *list, const struct rule *rule)
{
    if (list->count > 0 && list->rules[list->count - 1] == rule)
        return false;
    *ARENA_APPEND(arena, list->rules, list->count) = rule;
    return true;
}

static void declare_servers(struct policy *policy, const struct strings *names)
{
    for (size_t i = 0; names && i < names->count; i++) {
        struct server *server = ARENA_APPEND(&policy->arena, policy->servers, policy->server_count);
        server->name = arena_string(&policy->arena, slice_of_string(names->items[i]));
        server->space = arena_take(&policy->arena, catalog_namespace(server->name));
    }
}

struct server *server_of_type(const struct policy *policy, struct slice type)
{
    struct slice space;
    if (!slice_take_until(&type, ':', &space) || slice_is(space, "Box"))
        return NULL;
    for (size_t i = 0; i < policy->server_count; i++)
        if (slice_is(space, policy->servers[i].space))
            return &policy->servers[i];
    return NULL;
}

static void note_servers(struct policy *policy, const struct rule *rule, const struct node *node)
{
    struct server *server = node->value.kind == VALUE_ENTITY
                                ? server_of_type(policy, entity_type(node->value))
                            : node->kind == NODE_IS ? server_of_type(policy, node->name)
                                                    : NULL;
    if (server && list_add(&policy->arena, &server->named_by, rule))
        policy->awaited_catalogs[rule->index]++;
    for (size_t i = 0; i < node->count; i++)
        note_servers(policy, rule, node->children[i]);
}

static void index_action(struct policy *policy, const struct rule *rule, struct slice action)
{
    struct indexed_action *indexed = map_find(&policy->actions, action);
    if (!indexed) {
        indexed = ARENA_NEW(&policy->arena, struct indexed_action);
        map_insert(&policy->actions, &indexed->entry, action);
    }
    list_add(&policy->arena, &indexed->list, rule);
}

static void compile_rule(struct policy *policy, struct rule *rule, struct request_paths *paths)
{
    if (rule->action.op == SCOPE_ANY)
        list_add(&policy->arena, &policy->any_action, rule);
    for (size_t i = 0; i < rule->action.count; i++) {
        index_action(policy, rule, value_bytes(rule->action.entities[i]->value));
        note_servers(policy, rule, rule->action.entities[i]);
    }
    for (size_t i = 0; i < rule->condition_count; i++) {
        note_servers(policy, rule, rule->conditions[i]);
        policy->reads_roles |= node_contains(rule->conditions[i], node_is_of_role);
        expression_prepare(rule->conditions[i], paths, &policy->arena);
    }
    rule->names_server = policy->awaited_catalogs[rule->index] > 0;
    monitor_add_rule(policy->monitor, rule);
}

static void compile(struct policy *policy)
{
    size_t count = policy->document.rule_count;
    policy->awaited_catalogs = ARENA_ARRAY(&policy->arena, size_t, count);
    policy->forbids = ARENA_ARRAY(&policy->arena, const struct rule *, count);
    policy->permits = ARENA_ARRAY(&policy->arena, const struct rule *, count);
    policy->monitor = monitor_new();
    struct request_paths paths = { 0 };
    for (size_t i = 0; i < count; i++)
        compile_rule(policy, &policy->document.rules[i], &paths);
}

/* A request's `cwd` is absolute, and a policy may spell it either way. */
static void expand_home_in_cwd(void *context, const struct field_test *test)
{
    struct policy *policy = context;
    struct value *first = &test->parts[0]->value;
    if (!slice_is(test->field, "cwd") || first->kind != VALUE_STRING)
        return;
    struct slice rest = value_bytes(*first);
    if (!slice_skip_prefix(&rest, "~") || (rest.len > 0 ? rest.ptr[0] != '/' : test->count > 1))
        return;
    AUTO_BUFFER struct buffer path = buffer_with_limit(SIZE_MAX / 4);
    buffer_append_string(&path, rest.len > 0 && !policy->home[1] ? "" : policy->home);
    buffer_append(&path, rest.ptr, rest.len);
    *first = value_of_bytes(VALUE_STRING, arena_copy(&policy->arena, buffer_slice(&path)));
}

static int validate(struct policy *policy, const struct policy_source *source,
                    struct strings *warnings, struct error *err)
{
    struct rule_list all = { 0 };
    for (size_t i = 0; i < policy->document.rule_count; i++)
        list_add(&policy->scratch, &all, &policy->document.rules[i]);
    AUTO_STRINGS struct strings cap_warnings = { 0 };
    int r = check_rule_set(policy, &cap_warnings, err) ?: check_against_schema(policy, all, err);
    if (r == 0)
        r = check_inert_tests(policy, source, warnings, err);
    if (r < 0)
        return r;
    strings_extend(warnings, &cap_warnings, 0);
    check_bypasses(policy, warnings);
    return 0;
}

int policy_load(const struct policy_source *source, struct strings *warnings,
                struct policy **ret_policy, struct error *err)
{
    AUTO_POLICY struct policy *policy = NEW(struct policy);
    policy->holders = 1;
    policy->path = arena_string(&policy->arena, slice_of_string(source->path ?: ""));
    policy->home = arena_string(&policy->arena, slice_of_string(source->canonical_home ?: "/"));
    declare_servers(policy, source->mcp_servers);

    int r = parse(policy, source->text, err);
    for (size_t i = 0; r == 0 && source->canonical_home && i < policy->document.rule_count; i++)
        field_tests_in(&policy->document.rules[i], expand_home_in_cwd, policy);
    if (r == 0 && !source->skips_validation)
        r = validate(policy, source, warnings, err);
    if (r < 0)
        return error_wrap(err, r, "policy file %s will not load", policy->path);
    compile(policy);
    *ret_policy = take_ptr(&policy);
    return 0;
}

struct policy *policy_retain(struct policy *policy)
{
    policy->holders++;
    return policy;
}

void policy_free(struct policy *policy)
{
    if (!policy || --policy->holders > 0)
        return;
    for (size_t i = 0; i < policy->server_count; i++)
        catalog_free(policy->servers[i].catalog);
    monitor_free(policy->monitor);
    map_done(&policy->actions);
    arena_done(&policy->scratch);
    arena_done(&policy->arena);
    free(policy);
}

bool policy_reads_roles(const struct policy *policy)
{
    return policy->reads_roles;
}
