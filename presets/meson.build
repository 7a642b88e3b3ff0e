# `box` finds these in ../share/box/presets once installed, and in ./presets here.
preset_dir = get_option('prefix') / 'share' / 'box' / 'presets'
subdir('agents')
subdir('toolchains')
