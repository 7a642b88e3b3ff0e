cli_sources += files(
  'line.c',
  'listing.c',
  'part_file.c',
  'reader.c',
  'source.c',
  'summary.c',
  'verb.c',
)
