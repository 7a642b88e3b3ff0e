cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# Each folder's meson.build adds to `unit_tests`: file name without .c -> what it links with.
foreach folder : ['lib', 'policy', 'config', 'launcher', 'gateway', 'mcp', 'supervisor', 'records']
  unit_tests = {}
  subdir('unit' / folder)
  foreach name, dependencies : unit_tests
    test(name, executable(folder + '-' + name, 'unit' / folder / name + '.c',
      dependencies: [cmocka, lib_dep, dependencies], link_language: 'c',
      include_directories: 'unit', build_by_default: false), suite: folder, timeout: 120)
  endforeach
endforeach

subdir('fuzz')
subdir('programs')
