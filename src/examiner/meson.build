# Runs in: box-examiner, which confines itself, answers one question and exits.
# Holds: the right to read the files that the question concerns.
# Distrusts: those files, since the workload can write many of them.

examiner_sources = files(
  'git_change.c',
  'git_config.c',
  'git_index.c',
  'mask.c',
  'named.c',
  'rebase.c',
  'survey.c',
  'tokens.c',
  'words.c',
)

examiner_uses = [lib_dep, dependency('libmd')]
examiner_dep = declare_dependency(dependencies: examiner_uses,
  link_with: static_library('examiner', examiner_sources, dependencies: examiner_uses))

examiner_filter = custom_target('examiner-filter', output: 'filter.c', capture: true,
  command: executable('compile-examiner-filter', 'calls.c', dependencies: filter_compiler_dep,
    override_options: unsanitized))
executable('box-examiner', 'main.c', examiner_filter, dependencies: examiner_dep, install: true,
  install_dir: helper_dir)
