supervisor_sources += files(
  'content.c',
  'format.c',
  'journal.c',
  'keep.c',
  'other_names.c',
  'room.c',
)
