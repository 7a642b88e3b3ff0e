# Runs in: box-gateway, which confines itself.
# Holds: the secrets, the CA's key and the host's network.
# Distrusts: the workload, and every server that it reaches. The supervisor makes each decision.

gateway_sources = files('confine.c', 'settings.c')
gateway_sources += custom_target('gateway-filter', output: 'filter.c', capture: true,
  command: executable('compile-gateway-filter', 'calls.c', dependencies: filter_compiler_dep,
    override_options: unsanitized))
foreach folder : ['proxy', 'network', 'tls', 'credentials', 'otlp']
  subdir(folder)
endforeach

gateway_uses = [config_dep, dependency('openssl', version: '>=3.0'), dependency('zlib'), jansson]
gateway_dep = declare_dependency(dependencies: gateway_uses,
  link_with: static_library('gateway', gateway_sources, dependencies: gateway_uses))

executable('box-gateway', 'main.c', dependencies: gateway_dep, link_language: 'c',
  install: true, install_dir: helper_dir)
