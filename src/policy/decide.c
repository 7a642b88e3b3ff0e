
#include "lib/base/text.h"
#include "lib/url/request_target.h"
#include "policy/check/check.h"
#include "policy/evaluate.h"
#include "policy/loaded.h"
#include "policy/temporal/monitor.h"

struct rule_tally {
    const struct request *request;
    struct strings other_paths; /* that a server may read its URL's as */
    size_t forbid_count;
    size_t permit_count;
    bool counts_only_forbids;
    bool is_under_way;
    bool evades_history; /* a rule on the past would miss this spelling of its path */
    struct buffer errors;
};

static bool is_event_of(const struct node *node, enum action action)
{
    return node->kind == NODE_PREDICATE && value_equal(node->value, schema_actions[action].entity);
}

static bool is_of_traffic(const struct node *node)
{
    return is_event_of(node, ACTION_NET_CONNECT) || is_event_of(node, ACTION_HTTP_REQUEST);
}

static bool is_moved_by_traffic(const struct node *node)
{
    return node->kind == NODE_PREVIOUS ||
           (node_is_past_operator(node) && node_contains(node, is_of_traffic));
}

static bool is_block(const struct node *node)
{
    return node->kind == NODE_TEMPORAL;
}

/* Tests each of `conditions`, and each side of an `&&` among them, that has no temporal block. */
static bool hold_apart_from_history(struct node *const *conditions, size_t count,
                                    struct evaluation *evaluation)
{
    bool hold = true;
    for (size_t i = 0; hold && i < count; i++) {
        const struct node *node = conditions[i];
        if (node->kind == NODE_AND)
            hold = hold_apart_from_history(node->children, node->count, evaluation);
        else if (!node_contains(node, is_block))
            hold = value_equal(expression_evaluate(node, evaluation), value_of_bool(true));
    }
    return hold;
}

/* Keeps the file's order, and each rule once, though several readings of a request may meet it. */
static void add_forbid(struct policy *policy, const struct rule *rule, struct rule_tally *tally)
{
    const struct rule **forbids = policy->forbids;
    size_t place = tally->forbid_count;
    while (place > 0 && forbids[place - 1] > rule)
        place--;
    if (place > 0 && forbids[place - 1] == rule)
        return;
    for (size_t i = tally->forbid_count++; i > place; i--)
        forbids[i] = forbids[i - 1];
    forbids[place] = rule;
}

/* The operator can lift a forbid that asks, so that one must not end the search for others. */
static bool is_firmly_forbidden(const struct policy *policy, const struct rule_tally *tally)
{
    for (size_t i = 0; i < tally->forbid_count; i++)
        if (!(policy->forbids[i]->marks & MARK_ASK))
            return true;
    return tally->evades_history;
}

/* A permit waits for the catalogs that it names. A forbid does not, or it would lapse at each start
 * while the history that it reads lives on. */
static void try_rule(struct policy *policy, const struct rule *rule, struct evaluation *evaluation,
                     struct rule_tally *tally)
{
    if (!rule->is_forbid &&
        (tally->counts_only_forbids || policy->awaited_catalogs[rule->index] > 0))
        return;
    if (tally->is_under_way &&
        nodes_contain(rule->blocks, rule->block_count, is_moved_by_traffic)) {
        if (!rule->is_forbid && rule_scope_admits(rule, evaluation->request) &&
            hold_apart_from_history(rule->conditions, rule->condition_count, evaluation))
            policy->permits[tally->permit_count++] = rule;
        return;
    }
    struct value applies = rule_evaluate(rule, evaluation);
    /* What a permit leaves out, it leaves out in every spelling. */
    size_t reading_count = rule->is_forbid ? 0 : tally->other_paths.count;
    for (size_t i = 0; i < reading_count && applies.kind && applies.number; i++) {
        struct request reading = *tally->request;
        reading.http.path = tally->other_paths.items[i];
        struct event event = event_of_request(&reading, NULL, &policy->scratch);
        applies = rule_evaluate_exceptions(rule, evaluation, &event);
    }
    if (!applies.kind)
        buffer_printf(&tally->errors, "%serror while evaluating policy `policy_%zu`: %.1000s",
                      tally->errors.len ? "; " : "", rule->index, evaluation->error);
    else if (applies.number && rule->is_forbid)
        add_forbid(policy, rule, tally);
    else if (applies.number)
        policy->permits[tally->permit_count++] = rule;
}

static bool is_answered(const struct policy *policy, const struct rule *forbid, size_t permit_count)
{
    for (size_t i = 0; (forbid->marks & MARK_ASK) && forbid->id.len > 0 && i < permit_count; i++)
        if (slice_equal(policy->permits[i]->answers, forbid->id))
            return true;
    return false;
}

static void drop_answered_forbids(struct policy *policy, struct rule_tally *tally)
{
    size_t kept = 0;
    for (size_t i = 0; i < tally->forbid_count; i++)
        if (!is_answered(policy, policy->forbids[i], tally->permit_count))
            policy->forbids[kept++] = policy->forbids[i];
    tally->forbid_count = kept;
}

static void try_rules(struct policy *policy, const struct event *request, struct rule_tally *tally)
{
    const struct indexed_action *indexed = map_find(&policy->actions, value_bytes(request->action));
    struct rule_list own = indexed ? indexed->list : (struct rule_list){ 0 };
    struct rule_list any = policy->any_action;
    /* Plain TCP gets round every rule on HTTP, so no policy opens it without saying so. */
    bool needs_naming = value_equal(request->action, schema_actions[ACTION_TCP_CONNECT].entity);
    struct evaluation evaluation = { .request = request,
                                     .monitor = policy->monitor,
                                     .scratch = &policy->scratch };
    for (size_t i = 0, j = 0; i < own.count || j < any.count;) {
        bool own_is_next = j == any.count || (i < own.count && own.rules[i] < any.rules[j]);
        const struct rule *rule = own_is_next ? own.rules[i++] : any.rules[j++];
        if (own_is_next || rule->is_forbid || !needs_naming)
            try_rule(policy, rule, &evaluation, tally);
    }
    drop_answered_forbids(policy, tally);
}

static void try_forbids(struct policy *policy, const struct request *reading,
                        struct rule_tally *tally)
{
    tally->counts_only_forbids = true;
    struct event event = event_of_request(reading, NULL, &policy->scratch);
    const char *fault = monitor_suppose(policy->monitor, &event);
    if (fault)
        buffer_append_string(&tally->errors, fault);
    else if (!is_firmly_forbidden(policy, tally))
        try_rules(policy, &event, tally);
}

static void try_forbids_of(struct policy *policy, enum action action, struct request request,
                           struct rule_tally *tally)
{
    const char *path = request.http.path;
    bool has_tried_path = action == request.action;
    request.action = action;
    for (size_t i = has_tried_path; i <= tally->other_paths.count; i++) {
        request.http.path = i == 0 ? path : tally->other_paths.items[i - 1];
        try_forbids(policy, &request, tally);
    }
}

static bool permits_without_naming(const struct policy *policy, size_t permit_count)
{
    for (size_t i = 0; i < permit_count; i++)
        if (policy->permits[i]->action.op != SCOPE_ANY)
            return false;
    return permit_count > 0;
}

static bool names_any(const struct node *node, const struct strings *paths)
{
    for (size_t i = 0; i < node->count; i++)
        if (names_any(node->children[i], paths))
            return true;
    for (size_t i = 0; node->kind == NODE_LITERAL && i < paths->count; i++)
        if (value_equal(node->value,
                        value_of_bytes(VALUE_STRING, slice_of_string(paths->items[i]))))
            return true;
    return false;
}

static bool is_of_url(const struct node *node)
{
    return is_event_of(node, ACTION_HTTP_REQUEST) || is_event_of(node, ACTION_WEBSOCKET_CONNECT);
}

/* The history holds one path for a request. So a rule that looks for a path there refuses its other
 * spellings, which it would miss. */
static void try_rules_on_past_paths(struct policy *policy, struct rule_tally *tally)
{
    size_t count;
    struct monitored_rule *const *monitored = monitor_rules(policy->monitor, &count);
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = monitored[i]->rule;
        for (size_t j = 0; j < rule->block_count; j++)
            if (node_contains(rule->blocks[j], is_of_url) &&
                names_any(rule->blocks[j], &tally->other_paths) &&
                !is_firmly_forbidden(policy, tally)) {
                add_forbid(policy, rule, tally);
                tally->evades_history = true;
            }
    }
}

/* A forbid on one spelling of a path holds for each that a server takes to be the same, and one on
 * net:connect holds for plain TCP. One on http:request holds for a WebSocket, unless a permit names
 * that action. */
static void try_other_readings(struct policy *policy, const struct request *request,
                               struct rule_tally *tally)
{
    if (request->action == ACTION_TCP_CONNECT)
        try_forbids(policy, &(struct request){ ACTION_NET_CONNECT, .net = request->net }, tally);
    if (action_has_url(request->action))
        try_forbids_of(policy, request->action, *request, tally);
    if (request->action == ACTION_WEBSOCKET_CONNECT &&
        permits_without_naming(policy, tally->permit_count))
        try_forbids_of(policy, ACTION_HTTP_REQUEST, *request, tally);
    if (tally->other_paths.count > 0)
        try_rules_on_past_paths(policy, tally);
}

/* `request` is what the event was made from, or NULL. */
static void apply_rules(struct policy *policy, const struct event *event,
                        const struct request *request, bool is_under_way, struct decision *decision)
{
    struct rule_tally tally = { .request = request,
                                .is_under_way = is_under_way,
                                .errors = buffer_with_limit(REPORT_TEXT_MAX) };
    if (request && action_has_url(request->action))
        url_path_add_readings(request->http.path, &tally.other_paths);
    try_rules(policy, event, &tally);
    if (request)
        try_other_readings(policy, request, &tally);
    strings_done(&tally.other_paths);
    if (tally.errors.len > 0) {
        decision->fault = arena_take(&policy->scratch, buffer_take_string(&tally.errors));
    } else if (tally.forbid_count > 0) {
        decision->cause = CAUSE_FORBIDDEN;
        decision->rules = policy->forbids;
        decision->rule_count = tally.forbid_count;
        decision->is_firm = is_firmly_forbidden(policy, &tally);
        decision->permit = tally.permit_count > 0 ? policy->permits[0] : NULL;
        decision->marks = decision->permit ? ~0u : 0;
        for (size_t i = 0; i < tally.forbid_count; i++)
            decision->marks &= policy->forbids[i]->marks;
    } else {
        decision->cause = tally.permit_count > 0 ? CAUSE_PERMITTED : CAUSE_NO_MATCH;
        decision->rules = policy->permits;
        decision->rule_count = tally.permit_count;
    }
}

static void decide(struct policy *policy, const struct event *event, const struct request *request,
                   int64_t time_ns, struct decision *decision)
{
    *decision = (struct decision){ .cause = CAUSE_FAULT };
    decision->fault = monitor_observe(policy->monitor, event, time_ns, &decision->stored);
    if (!decision->fault)
        apply_rules(policy, event, request, false, decision);
}

static struct server *find_server(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->server_count; i++)
        if (text_equal(policy->servers[i].name, name))
            return &policy->servers[i];
    return NULL;
}

/* Returns false, with the cause in `decision`, for a tool that no catalog has. */
static bool make_event(struct policy *policy, const struct request *request, struct event *event,
                       struct decision *decision)
{
    arena_reset(&policy->scratch);
    if (request->action != ACTION_MCP_TOOL) {
        *event = event_of_request(request, NULL, &policy->scratch);
        return true;
    }
    const struct mcp_input *call = &request->mcp;
    const struct server *server = find_server(policy, call->server);
    const struct action_schema *tool =
        server && server->catalog ? catalog_find(server->catalog, slice_of_string(call->tool))
                                  : NULL;
    if (!tool) {
        bool is_awaited = server && !server->catalog && !server->was_withdrawn;
        *decision =
            (struct decision){ .cause = is_awaited ? CAUSE_CATALOG_AWAITED : CAUSE_NO_CATALOG };
        return false;
    }
    struct value input = catalog_read_arguments(tool, call->arguments, &policy->scratch);
    *event = event_of_input(tool->entity, input, &policy->scratch);
    return true;
}

void policy_decide(struct policy *policy, const struct request *request, int64_t time_ns,
                   struct decision *decision)
{
    struct event event;
    if (make_event(policy, request, &event, decision))
        decide(policy, &event, request, time_ns, decision);
}

static void preview(struct policy *policy, const struct request *request, int64_t time_ns,
                    bool is_under_way, struct decision *decision)
{
    struct event event;
    if (!make_event(policy, request, &event, decision))
        return;
    *decision = (struct decision){ .cause = CAUSE_FAULT };
    decision->fault = monitor_look_ahead(policy->monitor, &event, time_ns);
    if (!decision->fault)
        apply_rules(policy, &event, request, is_under_way, decision);
    monitor_look_back(policy->monitor);
}

void policy_preview(struct policy *policy, const struct request *request, int64_t time_ns,
                    struct decision *decision)
{
    preview(policy, request, time_ns, false, decision);
}

void policy_preview_under_way(struct policy *policy, const struct request *request, int64_t time_ns,
                              struct decision *decision)
{
    preview(policy, request, time_ns, true, decision);
}

bool policy_names_action(const struct policy *policy, enum action action)
{
    return map_find(&policy->actions, value_bytes(schema_actions[action].entity)) != NULL;
}

void policy_decide_event(struct policy *policy, const struct event *request, int64_t time_ns,
                         struct decision *decision)
{
    arena_reset(&policy->scratch);
    decide(policy, request, NULL, time_ns, decision);
}

const char *policy_report(struct policy *policy, const struct request *request,
                          const struct outcome *outcome, int64_t time_ns,
                          struct stored_event *stored)
{
    arena_reset(&policy->scratch);
    struct event event = event_of_request(request, outcome, &policy->scratch);
    return monitor_observe(policy->monitor, &event, time_ns, stored);
}

static void swap_catalog(struct policy *policy, struct server *server, struct catalog **catalog)
{
    for (size_t i = 0; i < server->named_by.count; i++) {
        size_t *awaited = &policy->awaited_catalogs[server->named_by.rules[i]->index];
        *awaited = *awaited + (server->catalog != NULL) - (*catalog != NULL);
    }
    struct catalog *earlier = server->catalog;
    server->catalog = *catalog;
    *catalog = earlier;
}

int policy_set_catalog(struct policy *policy, const char *server_name, struct catalog *catalog,
                       struct error *err)
{
    struct server *server = find_server(policy, server_name);
    if (!server) {
        catalog_free(catalog);
        return error_set(err, -ENOENT, "no MCP server \"%s\" is declared", server_name);
    }
    server->was_withdrawn |= !catalog;
    swap_catalog(policy, server, &catalog);
    int r = server->catalog ? check_against_schema(policy, server->named_by, err) : 0;
    if (r < 0)
        swap_catalog(policy, server, &catalog);
    catalog_free(catalog);
    return r;
}

int policy_check_catalogs(struct policy *policy, const struct policy *earlier, struct error *err)
{
    for (size_t i = 0; i < policy->server_count; i++)
        policy->servers[i].catalog = earlier->servers[i].catalog;
    int r = 0;
    for (size_t i = 0; r == 0 && i < policy->server_count; i++)
        if (policy->servers[i].catalog)
            r = check_against_schema(policy, policy->servers[i].named_by, err);
    for (size_t i = 0; i < policy->server_count; i++)
        policy->servers[i].catalog = NULL;
    return r < 0 ? error_wrap(err, r, "policy file %s will not load", policy->path) : 0;
}

void policy_take_catalogs(struct policy *policy, struct policy *earlier)
{
    for (size_t i = 0; i < policy->server_count; i++) {
        swap_catalog(policy, &policy->servers[i], &earlier->servers[i].catalog);
        policy->servers[i].was_withdrawn = earlier->servers[i].was_withdrawn;
    }
}

bool policy_awaits_server(const struct policy *policy, const char *server_name)
{
    const struct server *server = find_server(policy, server_name);
    return server && !server->catalog && server->named_by.count > 0;
}

struct monitor *policy_monitor(const struct policy *policy)
{
    return policy->monitor;
}
