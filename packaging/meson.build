# `box` finds its helpers from its own directory, which is what lets an installed tree move.
assert(import('fs').parent(get_option('prefix') / get_option('bindir')) == get_option('prefix'),
  'bindir must lie directly in the prefix')

data_dir = get_option('datadir')
install_subdir('../examples', install_dir: data_dir / 'box')
# As they lie in the source, so that the links between them hold.
install_subdir('../docs', install_dir: data_dir / 'doc' / 'box')
install_data('../CHANGELOG.md', '../CONTRIBUTING.md', '../README.md', '../SECURITY.md',
  install_dir: data_dir / 'doc' / 'box')
install_data('completion/box.bash', rename: 'box',
  install_dir: data_dir / 'bash-completion' / 'completions')
install_data('completion/box.zsh', rename: '_box', install_dir: data_dir / 'zsh' / 'site-functions')

configure_file(input: 'apparmor.in', output: 'box-launcher',
  configuration: { 'LAUNCHER': helper_dir / 'box-launcher' },
  install_dir: data_dir / 'box' / 'apparmor')

# The page is made from `box --help`, which a cross build cannot run.
if not meson.is_cross_build()
  custom_target('box.1', input: ['manual.py', 'box.1.in'], output: 'box.1',
    command: [find_program('python3'), '@INPUT@', box], depends: box_verbs, capture: true,
    install: true, install_dir: get_option('mandir') / 'man1')
endif
