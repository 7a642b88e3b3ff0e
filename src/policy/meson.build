# Runs in: the supervisor and the other verbs of `box`. box-mcp uses its types and values.
# Holds: the rules of the policy language, and what they remember. It does no I/O.
# Distrusts: every request, and the policy's text until it has been checked.

policy_sources = files(
  'arena.c',
  'catalog.c',
  'check/blocks.c',
  'check/bypass.c',
  'check/cedar.c',
  'check/field_test.c',
  'check/forbidden_paths.c',
  'check/guards.c',
  'check/inert.c',
  'check/names.c',
  'check/rule_set.c',
  'check/spelling.c',
  'check/validate.c',
  'codec.c',
  'decide.c',
  'denial.c',
  'evaluate.c',
  'event.c',
  'extension.c',
  'function.c',
  'map.c',
  'outlook.c',
  'policy.c',
  'report.c',
  'schema.c',
  'syntax/binding.c',
  'syntax/expression.c',
  'syntax/formula.c',
  'syntax/lexer.c',
  'syntax/macros.c',
  'syntax/parser.c',
  'syntax/tree.c',
  'temporal/archive.c',
  'temporal/monitor.c',
  'temporal/plan.c',
  'temporal/query.c',
  'temporal/table.c',
  'trace.c',
  'type.c',
  'value.c',
)

# Turns each line of the standard library into a C string.
policy_sources += custom_target(input: 'library.dw', output: 'library.c', capture: true,
  command: [find_program('sed'), '-f', files('library.sed'), '@INPUT@'])

policy_uses = [lib_dep]
policy_dep = declare_dependency(dependencies: policy_uses,
  link_with: static_library('policy', policy_sources, dependencies: policy_uses))
