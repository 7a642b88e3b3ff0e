# Runs in: every program of Box's.
# Holds: no privilege of its own. It is plumbing: buffers, paths, URLs, HTTP, OTLP, views, and the
#   messages between Box's processes.
# Distrusts: all input, because it cannot know where its caller got it.

lib_sources = []
foreach folder : ['base', 'sys', 'seccomp', 'json', 'url', 'git', 'http', 'otlp', 'view', 'wire']
  subdir(folder)
endforeach

lib_dep = declare_dependency(include_directories: source_root, dependencies: threads,
  link_with: static_library('lib', lib_sources, include_directories: source_root))

# Programs that run inside sandboxes are static, which the sanitizers do not support.
unsanitized = ['b_sanitize=none']
lib_unsanitized_dep = not sanitized ? lib_dep : declare_dependency(
  include_directories: source_root, dependencies: threads,
  link_with: static_library('lib-unsanitized', lib_sources, include_directories: source_root,
    override_options: unsanitized))
