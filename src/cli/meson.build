# Runs in: `box`, which the verb `run` makes the supervisor, and `box-verbs`, for most other verbs.
# Holds: the operator's whole account and terminal.
# Distrusts: the project's files, the records and the journal, and all other text from a workload.

cli_sources = files(
  'check.c',
  'choice.c',
  'first_process.c',
  'generate_schema.c',
  'policy.c',
  'project.c',
  'run.c',
  'verb.c',
)
foreach folder : ['init', 'suggest', 'steer', 'doctor', 'log', 'changes']
  subdir(folder)
endforeach

cli_uses = [supervisor_dep, dependency('libmd')]
cli_dep = declare_dependency(dependencies: cli_uses,
  link_with: static_library('cli', cli_sources, dependencies: cli_uses))

box_verbs = executable('box-verbs', 'verbs.c', dependencies: cli_dep, link_language: 'c',
  install: true, install_dir: helper_dir)
