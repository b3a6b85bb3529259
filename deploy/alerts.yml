groups:
  - name: acctrace
    rules:
      - alert: GpuJobHangs
        expr: acctrace_wait_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: "Process {{ $labels.pid }} on {{ $labels.instance }} has waited over 5 minutes in {{ $labels.api }}"
          description: "Run 'acctrace why {{ $labels.pid }}' there."
      # A series that is new has no increase yet, so the second half is for the first of a kind.
      - alert: GpuJobCrashed
        expr: increase(acctrace_crashes_total[10m]) > 0 or (acctrace_crashes_total > 0 unless acctrace_crashes_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "A GPU process on {{ $labels.instance }} has crashed with {{ $labels.signal }}"
          description: "The log of a crash rule has its pid, for 'acctrace why'."
      - alert: GpuDeviceFault
        expr: increase(acctrace_device_faults_total[10m]) > 0 or (acctrace_device_faults_total > 0 unless acctrace_device_faults_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: "A device on {{ $labels.instance }} has reported fault {{ $labels.code }}"
      - alert: AcctraceLosesRecords
        expr: rate(acctrace_lost_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "acctrace on {{ $labels.instance }} keeps losing records: {{ $labels.cause }}"
      - alert: AcctraceCannotSave
        expr: rate(acctrace_state_write_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "acctrace on {{ $labels.instance }} cannot write to its state folder"
      - alert: AcctraceConfigRefused
        expr: acctrace_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "acctrace on {{ $labels.instance }} runs on an older config; its log names the mistake"
      - alert: AcctraceDown
        expr: up == 0 and on (job, instance) max_over_time(acctrace_build_info[6h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "acctrace on {{ $labels.instance }} does not answer"
