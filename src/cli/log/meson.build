cli_sources += files(
  'line.c',
  'listing.c',
  'part_file.c',
  'reader.c',
  'summary.c',
  'verb.c',
)
