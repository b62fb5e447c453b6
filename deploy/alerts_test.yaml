rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kernflow_last_row_age_seconds{model="stopped"}', values: 1+0x420 60+60x30}
      - {series: 'kernflow_last_row_age_seconds{model="hourly"}', values: 0+60x59 0+60x59 0+60x59 0+60x59 0+60x59 0+60x59 0+60x59 0+60x59}
      - {series: 'kernflow_live_rmse{model="promised"}', values: 3+0x450}
      - {series: 'kernflow_promised_rmse{model="promised"}', values: 1+0x450}
      - {series: 'kernflow_live_labels{model="promised"}', values: 50+0x450}
      - {series: 'kernflow_live_rmse{model="grown"}', values: 1+0x400 3+0x50}
      - {series: 'kernflow_live_labels{model="grown"}', values: 50+0x450}
      - {series: 'kernflow_live_rmse{model="steady"}', values: 3+0x450}
      - {series: 'kernflow_live_labels{model="steady"}', values: 50+0x450}
      - {series: 'kernflow_workers{model="stopped"}', values: 0+0x450}
      - {series: 'kernflow_workers{model="steady"}', values: 2+0x450}
      - {series: 'kernflow_result_fill_ratio{model="stopped"}', values: 0.9+0x450}
      - {series: 'kernflow_result_fill_ratio{model="steady"}', values: 0.5+0x450}
      - {series: 'kernflow_troubled_units{model="grown"}', values: 0+0x400 1+0x50}
      - {series: 'kernflow_troubled_units{model="steady"}', values: 0+0x450}
      - {series: kernflow_status_age_seconds, values: 1+0x450}
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        eval_time: 445m
        exp_samples:
          - {labels: '{alertname="KernflowStaleFeed", model="stopped"}', value: 1}
          - {labels: '{alertname="KernflowGrowingError", model="promised"}', value: 1}
          - {labels: '{alertname="KernflowGrowingError", model="grown"}', value: 1}
          - {labels: '{alertname="KernflowNoWorker", model="stopped"}', value: 1}
          - {labels: '{alertname="KernflowStreamFilling", model="stopped"}', value: 1}
          - {labels: '{alertname="KernflowUnit", model="grown"}', value: 1}
  - name: a dead feed's alert lasts until a row comes
    interval: 2m
    input_series:
      - {series: 'kernflow_last_row_age_seconds{model="dead"}', values: 1+0x240 120+120x840 1+0x20}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="KernflowStaleFeed", alertstate="firing"}[27h])
        eval_time: 2150m30s
        exp_samples:
          - {labels: '{alertname="KernflowStaleFeed", alertstate="firing", model="dead", severity="critical"}', value: 1620}
      - expr: ALERTS{alertname="KernflowStaleFeed"}
        eval_time: 2170m
        exp_samples: []
  - name: serve dies, while a worker lives and an ingest has ended
    interval: 1m
    input_series:
      - {series: 'up{job="kernflow", instance="serve"}', values: 1+0x10 0+0x600}
      - {series: 'kernflow_workers{job="kernflow", instance="serve", model="m"}', values: 1+0x10 stale}
      - {series: 'up{job="kernflow", instance="ingest"}', values: 1+0x2 0+0x608}
      - {series: 'kernflow_status_age_seconds{job="kernflow", instance="worker"}', values: 1+0x610}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 600m
        exp_samples:
          - {labels: '{alertname="KernflowDown", instance="serve"}', value: 1}
  - name: all targets have gone
    interval: 1m
    input_series:
      - {series: kernflow_status_age_seconds, values: 1+0x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="KernflowDown"}', value: 1}
