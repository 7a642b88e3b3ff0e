lib_sources += files(
  'emit.c',
  'link.c',
  'schema.c',
  'to_json.c',
  'to_protobuf.c',
)
