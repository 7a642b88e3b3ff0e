supervisor_sources += files(
  'content.c',
  'extended.c',
  'format.c',
  'journal.c',
  'keep.c',
  'other_names.c',
  'room.c',
)
