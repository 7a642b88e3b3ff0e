# Runs in: `box run`. Other verbs of `box` use parts of it to check a box and to read its records.
# Holds: the operator's whole account, the policy, the history and the records.
# Distrusts: the workload's calls and messages, and what the gateway, box-mcp and box-examiner send,
#   since those parse hostile input for it.

supervisor_sources = []
foreach folder : ['state', 'records', 'decide', 'project', 'journal', 'files', 'sandbox', 'traced', 'peers',
                  'commands', 'operator', 'run']
  subdir(folder)
endforeach

supervisor_uses = [policy_dep, config_dep, dependency('sqlite3'), dependency('zlib'),
                   dependency('libmd')]
# peers/setup.c wipes the sanitizer's copy of the secrets, through a function that is not exported.
supervisor_dep = declare_dependency(dependencies: supervisor_uses,
  link_args: sanitized and cc.get_id() == 'gcc' ? ['-static-libasan', '-static-libubsan'] : [],
  link_with: static_library('supervisor', supervisor_sources, dependencies: supervisor_uses))
