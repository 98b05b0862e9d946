# Example alerts. They expect a scrape job named "aldaemon".
# docs/reference/monitoring.md lists the metrics.
groups:
  - name: aldaemon
    rules:
      - alert: AldaemonDown
        expr: up{job="aldaemon"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The daemon at {{ $labels.instance }} does not answer."

      - alert: AldaemonFrozen
        expr: aldaemon_loop_silence_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: "The main loop of {{ $labels.project }} has stalled."

      - alert: AldaemonProblem
        expr: aldaemon_problem == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.project }} has a problem with {{ $labels.part }}; see aldaemon status."

      - alert: AldaemonNoWorkers
        expr: aldaemon_workers == 0 unless on (project) aldaemon_stopped == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.project }} has no worker, so no batch will come."

      - alert: AldaemonEventsUndelivered
        expr: aldaemon_undelivered_events > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events of {{ $labels.project }} are not reaching Redis."

      - alert: AldaemonDiskLow
        expr: aldaemon_disk_free_bytes < 2e9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Less than 2 GB is free for {{ $labels.project }}."

      - alert: AldaemonRecordsRejected
        expr: aldaemon_rejected_records > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} has {{ $value }} rejected records; see aldaemon status."

      - alert: AldaemonToolUnreachable
        expr: time() - aldaemon_tool_last_contact_timestamp_seconds > 600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} has not read its annotation tool for ten minutes."

      - alert: AldaemonNobodyLabelling
        expr: >-
          time() - aldaemon_last_annotation_timestamp_seconds > 3 * 86400
          unless on (project) aldaemon_stopped == 1
        labels: { severity: info }
        annotations:
          summary: "No annotation has reached {{ $labels.project }} for three days."

      # This is not a fault, but it saves money. Send it to whoever pays for the labels.
      - alert: AldaemonStopped
        expr: aldaemon_stopped == 1
        labels: { severity: info }
        annotations:
          summary: "Labelling for {{ $labels.project }} can stop: {{ $labels.reason }}."
