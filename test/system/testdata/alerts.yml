# promtool's tests of the example alert rules. Instance "well" must raise none, and "unwell" all of them.
rule_files: [../../../deploy/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="lakefeed",instance="well"}', values: 1x19 0 1x10}
      - {series: 'lakefeed_pipeline_up{instance="well"}', values: 1x27 0 0 0}
      - {series: 'lakefeed_tables_halted{instance="well"}', values: 0x30}
      - {series: 'lakefeed_freshness_seconds{instance="well"}', values: 9x30}
      - {series: 'lakefeed_restarts_total{instance="well"}', values: 0x25 2x4}
      - {series: 'lakefeed_dead_letters_total{instance="well"}', values: 7x20 0x9}
      - {series: 'lakefeed_commit_duration_seconds_sum{instance="well"}', values: 0+3x30}
      - {series: 'lakefeed_commit_duration_seconds_count{instance="well"}', values: 0+6x30}
      - {series: 'lakefeed_key_index_bytes{instance="well",pipeline="a"}', values: 40x30}
      - {series: 'lakefeed_memory_budget_bytes{instance="well"}', values: 100x30}
      - {series: 'lakefeed_config_reload_refused{instance="well"}', values: 1x10 0x19}

      - {series: 'up{job="lakefeed",instance="unwell"}', values: 1x20 0x9}
      - {series: 'lakefeed_pipeline_up{instance="unwell"}', values: 1x20 0x9}
      - {series: 'lakefeed_tables_halted{instance="unwell"}', values: 0x20 1x9}
      - {series: 'lakefeed_freshness_seconds{instance="unwell"}', values: 0+60x30}
      - {series: 'lakefeed_restarts_total{instance="unwell"}', values: 0+1x30}
      - {series: 'lakefeed_dead_letters_total{instance="unwell"}', values: 0x25 1x4}
      - {series: 'lakefeed_commit_duration_seconds_sum{instance="unwell"}', values: 0+45x30}
      - {series: 'lakefeed_commit_duration_seconds_count{instance="unwell"}', values: 0+1x30}
      - {series: 'lakefeed_key_index_bytes{instance="unwell",pipeline="a"}', values: 30x30}
      - {series: 'lakefeed_key_index_bytes{instance="unwell",pipeline="b"}', values: 30x30}
      - {series: 'lakefeed_memory_budget_bytes{instance="unwell"}', values: 100x30}
      - {series: 'lakefeed_config_reload_refused{instance="unwell"}', values: 0x20 1x9}
    promql_expr_test:
      - expr: count by (instance) (count by (instance, alertname) (ALERTS{alertstate="firing"}))
        eval_time: 30m
        exp_samples: [{labels: '{instance="unwell"}', value: 9}]
