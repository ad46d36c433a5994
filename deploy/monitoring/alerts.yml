# Example alert rules. The thresholds suit the default commit interval of 10 seconds.
groups:
  - name: lakefeed
    rules:
      - alert: LakefeedDown
        expr: up{job="lakefeed"} == 0 or absent(up{job="lakefeed"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape lakefeed
          description: The process has ended, or the scrape's token is wrong. If it has ended, its last log line says why.

      - alert: LakefeedPipelineDown
        expr: lakefeed_pipeline_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is not running
          description: The console and the log give the cause. A retrying pipeline recovers by itself, and a failed one waits for SIGHUP.

      - alert: LakefeedTableHalted
        expr: lakefeed_tables_halted > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A table of pipeline {{ $labels.pipeline }} has stopped at a record
          description: The other tables go on. Fix the cause before Kafka's retention removes that record.

      - alert: LakefeedLakeIsStale
        expr: lakefeed_freshness_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind Kafka
          description: That is the age of its oldest uncommitted record. It is expected while a new pipeline reads an old topic.

      - alert: LakefeedKeepsRestarting
        expr: increase(lakefeed_restarts_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} keeps starting again from its stored offsets
          description: The store or the brokers fail now and then, or another writer commits to the same tables. The log says which.

      - alert: LakefeedDeadLetters
        expr: increase(lakefeed_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has new dead letters
          description: The console and `lakefeed dead-letters ls` give the reasons.

      - alert: LakefeedSlowCommits
        expr: rate(lakefeed_commit_duration_seconds_sum[10m]) / rate(lakefeed_commit_duration_seconds_count[10m]) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits of pipeline {{ $labels.pipeline }} take {{ $value | humanizeDuration }} on average
          description: Look at the store's latency, and at how many tables and partitions each commit touches.

      - alert: LakefeedKeyIndexesOutgrowMemory
        expr: sum without (pipeline) (lakefeed_key_index_bytes) / lakefeed_memory_budget_bytes > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Key indexes take {{ $value | humanizePercentage }} of the memory budget
          description: Past half, the process may exceed its budget. Raise memory, or the cgroup's limit.

      - alert: LakefeedReloadRefused
        expr: lakefeed_config_reload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload was refused
          description: The pipelines run as before, but the next start will use the file that was refused. `lakefeed check` shows its fault.
