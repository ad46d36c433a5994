# Plain JSON events, appended to a table on S3 and partitioned by day.
pipelines:
  - name: clicks
    kafka:
      brokers: ["kafka-1:9093", "kafka-2:9093"]
      topics: [clicks]
      startAt: 2026-01-01T00:00:00Z
      tls: true
      sasl: {mechanism: scram-sha-512, username: lakefeed, password: "${KAFKA_PASSWORD}"}
    format: json
    lake:
      warehouse: s3://analytics/lake
      store: {region: eu-west-1}
      table: web.clicks
      partitionBy: [day(at), "bucket(16, user_id)"]
    columns:
      types: {at: timestamptz(ms), properties: json}
      metadata: [partition, offset]
    commit: {interval: 1m}
memory: 256MiB
