# Prometheus alerts for the metrics that `warpscope --check --prometheus PATH` writes.
groups:
  - name: warpscope
    rules:
      - alert: GpuCheckFailed
        expr: warpscope_verdict_finding{simulated="false"} == 1
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.host }} failed its check: {{ $labels.kind }}{{ with $labels.fact }} {{ . }}{{ end }}"

      # A machine with no usable GPU shows only here. With no check, so does a wrong result or a hang.
      - alert: GpuProbeFailed
        expr: warpscope_run_failures{simulated="false"} > 0 unless warpscope_verdict_passed
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.host }} gave a wrong result, an error or no answer"

      # A power cap or a chosen clock is policy. These reasons point to the cooling or the power supply.
      - alert: GpuThrottled
        expr: warpscope_throttle_reason{simulated="false", reason=~"HW_.*|SW_THERMAL_SLOWDOWN"} == 1
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.host }} was throttled by {{ $labels.reason }}"

      # Two days suit a daily run.
      - alert: GpuNotMeasured
        expr: time() - warpscope_run_timestamp_seconds{simulated="false"} > 2 * 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.host }} has not been measured for two days"
