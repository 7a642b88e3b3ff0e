mcp_sources = files(
  'awaited.c',
  'dialogue.c',
  'discovery.c',
  'frame.c',
  'gates.c',
  'inquiry.c',
  'json_text.c',
  'listing.c',
  'tool_types.c',
  'uri.c',
)
