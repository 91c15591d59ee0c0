# Tests of the alerts, for `promtool test rules`. GPU 0 is healthy, and each of the others has one fault.
rule_files:
  - ../cluster/warpscope.rules.yml
evaluation_interval: 4m
tests:
  - interval: 4m
    input_series:
      - { series: 'warpscope_verdict_passed{host="n", gpu="0", simulated="false"}', values: 1x800 }
      - { series: 'warpscope_run_failures{host="n", gpu="0", simulated="false"}', values: 0x800 }
      - { series: 'warpscope_throttle_reason{host="n", gpu="0", simulated="false", reason="SW_POWER_CAP"}', values: 1x800 }
      - { series: 'warpscope_run_timestamp_seconds{host="n", gpu="0", simulated="false"}', values: 0+240x800 }
      - { series: 'warpscope_verdict_passed{host="n", gpu="1", simulated="false"}', values: 0x800 }
      - { series: 'warpscope_run_failures{host="n", gpu="1", simulated="false"}', values: 1x800 }
      - series: 'warpscope_verdict_finding{host="n", gpu="1", simulated="false", kind="failed", fact="l2.size"}'
        values: 1x800
      - { series: 'warpscope_run_failures{host="n", gpu="2", simulated="false"}', values: 1x800 }
      - { series: 'warpscope_throttle_reason{host="n", gpu="3", simulated="false", reason="HW_SLOWDOWN"}', values: 1x800 }
      - { series: 'warpscope_run_timestamp_seconds{host="n", gpu="4", simulated="false"}', values: 0x800 }
      - { series: 'warpscope_run_failures{host="n", gpu="5", simulated="true"}', values: 1x800 }
    alert_rule_test:
      - alertname: GpuCheckFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, host: "n", gpu: "1", simulated: "false", kind: failed, fact: l2.size }
            exp_annotations: { summary: "GPU 1 of n failed its check: failed l2.size" }
      - alertname: GpuProbeFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, host: "n", gpu: "2", simulated: "false" }
            exp_annotations: { summary: "GPU 2 of n gave a wrong result, an error or no answer" }
      - alertname: GpuThrottled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, host: "n", gpu: "3", simulated: "false", reason: HW_SLOWDOWN }
            exp_annotations: { summary: "GPU 3 of n was throttled by HW_SLOWDOWN" }
      - alertname: GpuNotMeasured
        eval_time: 47h
        exp_alerts: []
      - alertname: GpuNotMeasured
        eval_time: 49h
        exp_alerts:
          - exp_labels: { severity: warning, host: "n", gpu: "4", simulated: "false" }
            exp_annotations: { summary: "GPU 4 of n has not been measured for two days" }
