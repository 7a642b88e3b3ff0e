libseccomp = dependency('libseccomp', version: '>=2.5.4')

# Linked with a table, this is a program that prints that table's filters as C.
filter_compiler_dep = declare_dependency(include_directories: source_root, dependencies: libseccomp,
  sources: files('compile.c'))
