cli_sources = files(
  'check.c',
  'choice.c',
  'generate_schema.c',
  'policy.c',
  'project.c',
  'run.c',
)
foreach folder : ['init', 'suggest', 'doctor', 'log']
  subdir(folder)
endforeach

cli_dep = declare_dependency(dependencies: supervisor_dep,
  link_with: static_library('cli', cli_sources, dependencies: supervisor_dep))
