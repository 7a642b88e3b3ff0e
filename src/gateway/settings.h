/* What the supervisor configured. Loaded once, before any connection, and never changed. */
#pragma once

#include "gateway/credentials/credential.h"
#include "lib/http/outer_proxy.h"
#include "lib/wire/message.h"

/* Where the requests for one host go instead. */
struct rerouting {
    struct url url;
    struct buffer prefix;                  /* of each path */
    struct secret_place placeholder_place; /* which the backend must not see */
};

/* Reads a CONTROL_SETUP message, which must then stay as it is for good. */
int settings_load(struct message_reader *setup, struct error *err) MUST_CHECK;
/* Checks each AWS profile and credsd credential, and fetches each secret that is not a variable. */
int settings_check_sources(struct error *err) MUST_CHECK;

bool settings_is_mcp_host(const char *host);
/* Whether a route names this port of the host's loopback, which no network lies before. */
bool settings_names_host_port(const struct authority *destination, const char *path);
bool settings_upgrades(const char *host);
/* These return NULL if there is none. */
const struct rerouting *settings_backend_for(const struct authority *destination);
const struct credential *settings_credential_for(const struct authority *destination,
                                                 const char *path);
const struct outer_proxy *settings_proxy_for(const struct authority *destination, bool is_tunnel);
