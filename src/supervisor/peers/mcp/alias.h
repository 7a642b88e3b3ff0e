/* Serves the alias of a stdio MCP server: starts a process for it, and stands between the two. */
#pragma once

#include "supervisor/commands/runtime.h"
#include "supervisor/commands/shim_request.h"

void mcp_alias_run(struct runtime *runtime, int socket, struct shim_request *request);
