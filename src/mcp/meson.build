# Runs in: box-mcp, which confines itself. There is one for each declared MCP server.
# Holds: one socket to the supervisor, and no secret, file or network.
# Distrusts: the server and its clients.

mcp_sources = files(
  'arguments.c',
  'awaited.c',
  'dialogue.c',
  'discovery.c',
  'frame.c',
  'from_client.c',
  'from_server.c',
  'gates.c',
  'inquiry.c',
  'json_text.c',
  'lines.c',
  'listing.c',
  'oauth.c',
  'tool_types.c',
  'uri.c',
)

mcp_uses = [policy_dep, jansson]
mcp_dep = declare_dependency(dependencies: mcp_uses,
  link_with: static_library('mcp', mcp_sources, dependencies: mcp_uses))

mcp_filter = custom_target('mcp-filter', output: 'filter.c', capture: true,
  command: executable('compile-mcp-filter', 'calls.c', dependencies: filter_compiler_dep,
    override_options: unsanitized))
# Tests put a supervisor of their own in the place of supervisor.c.
executable('box-mcp', 'main.c', 'supervisor.c', mcp_filter, dependencies: mcp_dep, install: true,
  install_dir: helper_dir)
