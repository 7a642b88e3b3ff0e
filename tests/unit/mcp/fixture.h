/* A dialogue with the stdio server "s", under a policy of the caller's. */
#pragma once

#include "config/config.h"
#include "lib/base/memory.h"
#include "mcp/dialogue.h"
#include "policy/policy.h"

struct fixture {
    struct process_table table;
    struct config config;
    struct policy *policy;
    struct enforcer *enforcer;
    struct discovery *discovery;
    struct buffer to_client, to_server;
    struct dialogue dialogue;
};

static inline struct fixture *fixture_new(const char *policy)
{
    struct fixture *fixture = NEW(struct fixture);
    fixture->table.name = "s";
    fixture->config = (struct config){ .servers = &fixture->table, .server_count = 1 };
    AUTO_STRINGS struct strings names = { 0 }, warnings = { 0 };
    discovery_list_servers(&fixture->config, &names);
    struct policy_source source = { "policy.dw", slice_of_string(policy), .mcp_servers = &names };
    struct error err;
    if (policy_load(&source, &warnings, &fixture->policy, &err) < 0 ||
        enforcer_new(&(struct enforcer_options){ .policy = fixture->policy }, &fixture->enforcer,
                     &err) < 0 ||
        discovery_new(&fixture->config, fixture->enforcer, NULL, &fixture->discovery, &err) < 0)
        abort();
    fixture->to_client = fixture->to_server = buffer_with_limit(64 * MIB);
    dialogue_init(&fixture->dialogue, discovery_find(fixture->discovery, "s"), &fixture->to_client,
                  &fixture->to_server);
    return fixture;
}

static inline void fixture_free(struct fixture *fixture)
{
    dialogue_done(&fixture->dialogue);
    buffer_done(&fixture->to_client);
    buffer_done(&fixture->to_server);
    discovery_free(fixture->discovery);
    enforcer_free(fixture->enforcer);
    policy_free(fixture->policy);
    free(fixture);
}
