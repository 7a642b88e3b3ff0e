cli_sources += files(
  'proposal.c',
  'suggest.c',
  'withheld.c',
)
