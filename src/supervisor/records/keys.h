/* The names that both the writer and the reader of records use. */
#pragma once

#include "lib/otlp/origin.h"

#define SCOPE_POLICY BOX_SCOPE_PREFIX "policy"
#define SCOPE_CONTROL BOX_SCOPE_PREFIX "control"

#define POLICY_KEY(name) BOX_KEY_PREFIX "policy." name
#define CONTROL_KEY(name) BOX_KEY_PREFIX "control." name

#define KEY_SEQUENCE POLICY_KEY("sequence")
#define KEY_PATHS POLICY_KEY("paths")
#define KEY_HOST "server.address"
#define KEY_PORT "server.port"
#define KEY_HTTP_METHOD "http.request.method"
#define KEY_MCP_METHOD "mcp.method.name"
#define KEY_PROGRAM "process.command"
#define KEY_WORDS "process.command_args"

#define GATE_NOT_IN_VIEW "not-in-view"

enum {
    RUN_ID_DIGITS = 32
};
