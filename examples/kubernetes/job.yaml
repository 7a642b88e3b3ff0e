# One box in one pod, within the "restricted" pod security standard.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each mount of a persistent volume opens box_dir to the group, which Box refuses.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: prepare
          image: box-claude # from Box's Containerfile
          command: [sh, -ec]
          # The volume itself belongs to root, so the user's own folders go inside it.
          args:
            - |
              [ -d project ] || git clone --quiet -c user.name=Agent -c user.email=agent@example.com \
                  "$REPOSITORY" project
              cd project
              # This only tells Box which variable will hold the key.
              ANTHROPIC_API_KEY=later box init claude --offline --renew --dir ~/box
              cat /etc/box/box.toml >>~/box/box.toml
              cat /etc/box/policy.dw >>~/box/policy.dw
          env:
            - { name: REPOSITORY, value: "https://git.example.com/team/app.git" }
          workingDir: /home/box
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/box, readOnly: true }
            - { name: home, mountPath: /home/box }
      containers:
        - name: box
          image: box-claude
          args: [run, --config, /home/box/box/box.toml, --, -p, "Find out why the tests fail."]
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: model, key: api-key }
          workingDir: /home/box
          securityContext: *restricted
          # Box itself limits neither CPU time nor memory.
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: home, mountPath: /home/box }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: box }
        - name: home
          emptyDir: { sizeLimit: 10Gi }
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
