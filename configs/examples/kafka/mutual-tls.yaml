# A client certificate, as cert-manager or Strimzi mounts one. The files may be replaced while the daemon runs.
pipelines:
  - name: shop
    kafka:
      brokers: ["kafka:9093"]
      topics: [shop.orders]
      tls:
        caFile: /run/secrets/kafka/ca.crt
        certFile: /run/secrets/kafka/tls.crt
        keyFile: /run/secrets/kafka/tls.key
    format: debezium
    lake: {warehouse: ./lake, table: shop.orders}
