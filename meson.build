project('box', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'cpp_std=gnu++17', 'buildtype=debugoptimized',
                    'warning_level=2', 'b_pie=true', 'b_lundef=false'])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

common_flags = ['-D_GNU_SOURCE', '-DBOX_VERSION="@0@"'.format(meson.project_version())]
common_flags += cc.get_supported_arguments(
  '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection',
  '-ftrivial-auto-var-init=zero', '-ffunction-sections', '-fdata-sections')
if sanitized
  common_flags += ['-fno-sanitize-recover=all']
elif get_option('optimization') != '0'
  common_flags += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3']
endif
add_project_arguments(common_flags, language: ['c', 'cpp'])
add_project_arguments(cc.get_supported_arguments(
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wvla', '-Wmissing-prototypes',
  '-Wimplicit-fallthrough'), language: 'c')
add_project_link_arguments(cc.get_supported_link_arguments(
  '-Wl,-z,relro,-z,now,-z,noexecstack', '-Wl,--gc-sections'), language: ['c', 'cpp'])

threads = dependency('threads')
jansson = dependency('jansson')
source_root = include_directories('src')

# `box` finds its helper programs in ../libexec/box once installed, and in ./src/<folder> here.
helper_dir = get_option('prefix') / 'libexec' / 'box'

# Each folder uses only those before it.
foreach folder : ['lib', 'policy', 'config', 'launcher', 'shim', 'gateway', 'mcp', 'examiner',
                  'supervisor', 'cli']
  subdir('src' / folder)
endforeach

box = executable('box', 'src/cli/main.c', dependencies: cli_dep,
  link_language: 'c', install: true)

subdir('presets')
subdir('packaging')
subdir('tests')
subdir('bench')
