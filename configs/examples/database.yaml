# Every table that Debezium captures, from Avro topics.
pipelines:
  - name: shop
    kafka:
      brokers: ["${KAFKA:-localhost:9092}"]
      topicPattern: shop\..*
    format: debezium-avro
    schemaRegistry: {url: "http://localhost:8081"}
    lake:
      warehouse: s3://lake/mirror
      store:
        endpoint: http://localhost:9000
        credentials:
          accessKeyId: ${S3_KEY}
          secretAccessKey: ${S3_SECRET}
    tables:
      exclude: ["*.tmp_*"]
      rename:
        "shop.orders_*": shop.orders
      overrides:
        - match: shop.customers
          mode: softDelete
          columns: {drop: [password_hash]}
        - match: shop.payments
          mode: changeLog
          partitionBy: [month(paid_at)]
