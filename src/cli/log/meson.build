cli_sources += files(
  'line.c',
  'listing.c',
  'reader.c',
  'source.c',
  'summary.c',
  'verb.c',
)
