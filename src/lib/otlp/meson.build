lib_sources += files(
  'emit.c',
  'link.c',
  'scan.c',
  'schema.c',
  'to_json.c',
  'to_protobuf.c',
)
