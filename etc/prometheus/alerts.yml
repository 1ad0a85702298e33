# Needs recording.yml. Where one fault would raise several alerts, only the most specific fires.
groups:
  - name: gpupulse-alerts
    rules:
      - alert: GpupulseWrongResult
        expr: gpupulse_gpu_finding{check="wrong_result"} == 1
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} computed a wrong result.
          runbook: docs/runbook.md#gpupulsewrongresult

      - alert: GpupulseGpuLost
        expr: gpupulse_gpu_finding{check="lost"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has left the bus.
          runbook: docs/runbook.md#gpupulsegpulost

      - alert: GpupulseGpusMissing
        expr: gpupulse_gpus_missing > 0 unless on (instance) gpupulse_gpu_finding{check="lost"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks {{ $value }} of its GPUs."
          runbook: docs/runbook.md#gpupulsegpusmissing

      - alert: GpupulseGpuFailed
        expr: >
          gpupulse_gpu_health{state="failed"} == 1
          unless on (instance, UUID) gpupulse_gpu_finding{check=~"wrong_result|lost"}
          unless on (instance) gpupulse_driver_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} hangs, crashes or cannot start CUDA.
          runbook: docs/runbook.md#gpupulsegpufailed

      # The reason is left out of the labels: a change of reason would start the wait again.
      - alert: GpupulseDriverDown
        expr: gpupulse_driver_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The NVIDIA driver does not start on {{ $labels.instance }}.
          runbook: docs/runbook.md#gpupulsedriverdown

      # The daemon has already waited for three low rounds.
      - alert: GpupulseGpuDegraded
        expr: gpupulse_gpu_health{state="degraded"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is slower than it should be.
          runbook: docs/runbook.md#gpupulsegpudegraded

      # This and the next need no wait: their recording rules have waited for ten samples.
      - alert: GpupulseGpuSlowerThanFleet
        expr: >
          min without (check) (gpu_check:gpupulse_rate:fleet_ratio) < 0.97
          unless on (instance, UUID) gpupulse_gpu_health{state=~"degraded|failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} of {{ $labels.instance }} reaches {{ $value | humanizePercentage }} of the median
            {{ $labels.model }}.
          runbook: docs/runbook.md#gpupulsegpuslowerthanfleet

      - alert: GpupulseHostLaunchSlow
        expr: instance_model:gpupulse_launch_round_trip_seconds:fleet_ratio > 2
        labels: {severity: warning}
        annotations:
          summary: A kernel launch on {{ $labels.instance }} takes {{ $value | printf "%.1f" }} times the median host's.
          runbook: docs/runbook.md#gpupulsehostlaunchslow

      # Failures back off for up to ten intervals.
      - alert: GpupulseGpuNotProbed
        expr: >
          gpu:gpupulse_last_success:age_seconds > on (job, instance) group_left 15 * gpupulse_probe_interval_seconds
          unless on (instance, UUID) gpupulse_gpu_skipped == 1
          unless on (instance, UUID) gpupulse_gpu_health{state="failed"} == 1
          unless on (instance) gpupulse_driver_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is free, but no round on it succeeds.
          runbook: docs/runbook.md#gpupulsegpunotprobed

      - alert: GpupulseGpuSkippedTooLong
        expr: gpu:gpupulse_last_success:age_seconds > 7 * 86400 and on (instance, UUID) gpupulse_gpu_skipped == 1
        labels: {severity: info}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has been skipped for over a week.
          runbook: docs/runbook.md#gpupulsegpuskippedtoolong

      - alert: GpupulseDown
        expr: up{job="gpupulse"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot scrape gpupulse on {{ $labels.instance }}.
          runbook: docs/runbook.md#gpupulsedown
