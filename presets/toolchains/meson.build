foreach name : [
  'asdf', 'cargo', 'conda', 'go', 'goroot', 'homebrew', 'java', 'mise', 'nix', 'npm', 'nvm',
  'pip', 'pnpm', 'pyenv', 'rustup', 'sdkman', 'terminfo', 'uv', 'uv-python',
  'virtualenv', 'yarn',
]
  import('fs').copyfile(name + '.toml', install: true,
    install_dir: preset_dir / 'toolchains')
endforeach
