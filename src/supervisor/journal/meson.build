supervisor_sources += files(
  'content.c',
  'format.c',
  'journal.c',
  'keep.c',
  'room.c',
)
