# For `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'aldaemon_workers{project="busy"}', values: 2 0x10 }
      - { series: 'aldaemon_workers{project="done"}', values: 0x11 }
      - { series: 'aldaemon_stopped{project="done", reason="budget"}', values: 1x11 }
    alert_rule_test:
      - { eval_time: 2m, alertname: AldaemonNoWorkers, exp_alerts: [] }
      - eval_time: 5m
        alertname: AldaemonNoWorkers
        exp_alerts:
          - exp_labels: { project: busy, severity: critical }
            exp_annotations: { summary: "busy has no worker, so no batch will come." }
      - eval_time: 5m
        alertname: AldaemonStopped
        exp_alerts:
          - exp_labels: { project: done, reason: budget, severity: info }
            exp_annotations: { summary: "Labelling for done can stop: budget." }
