cli_sources += files(
  'proposal.c',
  'suggest.c',
  'verb.c',
  'withheld.c',
)
