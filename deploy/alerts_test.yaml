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
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        eval_time: 445m
        exp_samples:
          - {labels: '{alertname="KernflowStaleFeed", model="stopped"}', value: 1}
          - {labels: '{alertname="KernflowGrowingError", model="promised"}', value: 1}
          - {labels: '{alertname="KernflowGrowingError", model="grown"}', value: 1}
          - {labels: '{alertname="KernflowNoWorker", model="stopped"}', value: 1}
          - {labels: '{alertname="KernflowStreamFilling", model="stopped"}', value: 1}
