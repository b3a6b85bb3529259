image:
  # Where you have pushed the image of deploy/Containerfile.
  repository: acctrace
  # The chart's appVersion unless set.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The daemon's config file. A change restarts the pods.
config: |
  [[rule]]
  name = "long-wait"
  on = "wait"
  longer_than = "5m"

  [[rule]]
  name = "crash"
  on = "crash"

  [[rule]]
  name = "device-fault"
  on = "fault"

metrics:
  # The pods' health checks need it too.
  enabled: false
  port: 9464

# docs/fleet.md says what each is for, and when a node needs more.
capabilities: [BPF, PERFMON, SYS_PTRACE, DAC_OVERRIDE]

hostPaths:
  socket: /run/acctrace
  state: /var/lib/acctrace
  # For crashes and device faults. Leave it empty where the nodes have none.
  tracefs: /sys/kernel/tracing

resources:
  requests: {cpu: 10m, memory: 96Mi}
  limits: {memory: 1Gi}
nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64
tolerations:
  - {key: nvidia.com/gpu, operator: Exists}
  - {key: amd.com/gpu, operator: Exists}
priorityClassName: ""
podAnnotations: {}
