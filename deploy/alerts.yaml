# Prometheus rules for the /metrics of `kernflow serve` or `kernflow watch`. See docs/reference/watching.md.
groups:
  - name: kernflow
    rules:
      - alert: KernflowStaleFeed
        # Over five times the longest usual pause of the day before, and at least five minutes.
        # A long silence would in time pass for a usual pause, so the alert also holds if it began after the last row.
        expr: |
          (
            max by (model) (kernflow_last_row_age_seconds) > 300
            unless max by (model) (kernflow_last_row_age_seconds)
              <= 5 * max by (model) (quantile_over_time(0.99, kernflow_last_row_age_seconds[1d] offset 6h))
          )
          or max by (model) (kernflow_last_row_age_seconds)
            > time() - max by (model) (max_over_time(ALERTS_FOR_STATE{alertname="KernflowStaleFeed"}[1d]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} gets no rows; check its ingest, and the source behind it"
      - alert: KernflowGrowingError
        # Twice what the fit promised, or if it measured nothing, twice that of the better times of the last week.
        expr: |
          max by (model) (kernflow_live_rmse) > 2 * (
            max by (model) (kernflow_promised_rmse)
            or max by (model) (quantile_over_time(0.1, kernflow_live_rmse[7d]))
          )
          and max by (model) (kernflow_live_labels) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} has twice its usual error; check the sensors and the labels, and fit again"
      - alert: KernflowNoWorker
        expr: max by (model) (kernflow_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker serves {{ $labels.model }}; start one"
      - alert: KernflowStreamFilling
        # Results are kept on purpose until their stream is half full, or three quarters for an onlooker.
        expr: max by (model) (kernflow_input_fill_ratio) > 0.8 or max by (model) (kernflow_result_fill_ratio) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A stream of {{ $labels.model }} is filling; kernflow status says why"
      - alert: KernflowAlarm
        expr: max by (model) (kernflow_open_alarms) > 0
        labels: {severity: critical}
        annotations:
          summary: "The monitor {{ $labels.model }} has raised an alarm; its page names the suspects"
      - alert: KernflowUnit
        # The model's own figures pool its units, and can hide one.
        expr: max by (model) (kernflow_troubled_units) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some units of {{ $labels.model }} need attention; its page names them"
      - alert: KernflowDown
        # No other rule can fire then. Only serve and watch have kernflow_workers; the second line is for targets that have gone.
        expr: |
          up == 0 and on (job, instance) last_over_time(kernflow_workers[7d])
          or absent(kernflow_status_age_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: kernflow serve or watch is not answering, so no model is being watched; start it
      - alert: KernflowNoBroker
        # The other figures then keep their last values.
        expr: min(kernflow_status_age_seconds) > 120
        labels: {severity: critical}
        annotations:
          summary: The broker is not answering
