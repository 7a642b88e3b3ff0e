foreach name : [
  'claude', 'codex', 'command', 'copilot', 'gemini', 'opencode', 'pi', 'shell',
]
  import('fs').copyfile(name + '.toml', install: true,
    install_dir: preset_dir / 'agents')
endforeach
