# Runs in: `box`, started by the operator. The verb `run` becomes the supervisor.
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
)
foreach folder : ['init', 'suggest', 'steer', 'doctor', 'log', 'changes']
  subdir(folder)
endforeach

cli_uses = [supervisor_dep, dependency('libmd')]
cli_dep = declare_dependency(dependencies: cli_uses,
  link_with: static_library('cli', cli_sources, dependencies: cli_uses))
