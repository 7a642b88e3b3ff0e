/* Permits of plain TCP to a place where rules on HTTP were meant to hold. */
#include "policy/check/check.h"
#include "policy/check/field_test.h"
#include "policy/schema.h"

enum {
    BYPASS_WARNINGS_MAX = 20,
    BYPASS_COMPARISONS_MAX = 1000 * 1000,
};

/* The hosts and ports that a rule's conditions ask for. None stands for any. */
struct rule_places {
    const struct rule *rule;
    struct arena *arena;
    struct field_test *hosts;
    size_t host_count;
    int64_t *ports;
    size_t port_count;
};

static void note_test(void *context, const struct field_test *test)
{
    struct rule_places *places = context;
    if (slice_is(test->field, "host") && test->parts[0]->value.kind == VALUE_STRING)
        *ARENA_APPEND(places->arena, places->hosts, places->host_count) = *test;
    if (slice_is(test->field, "port"))
        *ARENA_APPEND(places->arena, places->ports, places->port_count) =
            test->parts[0]->value.number;
}

static struct rule_places places_of(const struct rule *rule, struct arena *arena)
{
    struct rule_places places = { .rule = rule, .arena = arena };
    field_tests_affirmed(rule, note_test, &places);
    return places;
}

static bool names(const struct rule *rule, enum action action)
{
    return rule_names_action(rule, schema_actions[action].entity);
}

/* A rule on HTTP that names no port is taken to be about the web's. Returns zero for none. */
static int64_t shared_port(const struct rule_places *tcp, const struct rule_places *http,
                           long *comparisons_left)
{
    static const int64_t web_ports[] = { 443, 80 };
    const int64_t *ports = http->port_count ? http->ports : web_ports;
    for (size_t i = 0; i < (http->port_count ?: ARRAY_LEN(web_ports)); i++)
        for (size_t j = 0; j < (tcp->port_count ?: 1) && --*comparisons_left > 0; j++)
            if (tcp->port_count == 0 || tcp->ports[j] == ports[i])
                return ports[i];
    return 0;
}

/* *ret is NULL if neither names a host. */
static bool share_host(const struct rule_places *tcp, const struct rule_places *http,
                       long *comparisons_left, const struct field_test **ret)
{
    *ret = tcp->host_count ? tcp->hosts : http->hosts;
    for (size_t i = 0; i < tcp->host_count; i++) {
        *ret = &tcp->hosts[i];
        for (size_t j = 0; j < (http->host_count ?: 1) && --*comparisons_left > 0; j++)
            if (http->host_count == 0 || field_tests_overlap(*ret, &http->hosts[j]))
                return true;
    }
    return tcp->host_count == 0;
}

static void warn(const struct rule_places *tcp, const struct rule_places *http,
                 const struct field_test *host, int64_t port, struct strings *warnings)
{
    struct buffer text = buffer_with_limit(2 * (size_t)POLICY_BYTES_MAX);
    rule_append_label(tcp->rule, &text);
    buffer_append_string(&text, host ? " permits plain TCP to " : " permits plain TCP to *");
    for (size_t i = 0; host && i < host->count; i++)
        buffer_printf(&text, "%s%.*s", i ? "*" : "",
                      SLICE_FORMAT(value_bytes(host->parts[i]->value)));
    buffer_printf(&text, ":%lld, which bypasses the rules on HTTP there, such as ",
                  (long long)port);
    rule_append_label(http->rule, &text);
    strings_add_owned(warnings, buffer_take_string(&text));
}

void check_bypasses(const struct policy *policy, struct strings *warnings)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct rule_places *tcp = NULL, *http = NULL;
    size_t tcp_count = 0, http_count = 0, most = warnings->count + BYPASS_WARNINGS_MAX;
    for (size_t i = 0; i < policy->document.rule_count; i++) {
        const struct rule *rule = &policy->document.rules[i];
        if (names(rule, ACTION_TCP_CONNECT)) {
            if (!rule->is_forbid)
                *ARENA_APPEND(&arena, tcp, tcp_count) = places_of(rule, &arena);
        } else if ((names(rule, ACTION_HTTP_REQUEST) || names(rule, ACTION_WEBSOCKET_CONNECT)) &&
                   !(rule->is_forbid && names(rule, ACTION_NET_CONNECT))) {
            *ARENA_APPEND(&arena, http, http_count) = places_of(rule, &arena);
        }
    }
    long left = BYPASS_COMPARISONS_MAX;
    for (size_t i = 0; i < tcp_count && warnings->count < most; i++) {
        for (size_t j = 0; j < http_count && left > 0; j++) {
            const struct field_test *host = NULL;
            int64_t port = shared_port(&tcp[i], &http[j], &left);
            if (port && share_host(&tcp[i], &http[j], &left, &host)) {
                warn(&tcp[i], &http[j], host, port, warnings);
                break;
            }
        }
    }
}
