# kubectl apply -k examples/kubernetes
resources: [job.yaml]
configMapGenerator:
  - name: box
    files: [box.toml, policy.dw]
