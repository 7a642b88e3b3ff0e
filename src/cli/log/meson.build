cli_sources += files(
  'latest_run.c',
  'line.c',
  'listing.c',
  'part_file.c',
  'reader.c',
  'source.c',
  'summary.c',
  'verb.c',
)
