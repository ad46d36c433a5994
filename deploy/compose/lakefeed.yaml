# Every table of the database shop. The bucket's key comes from the environment.
pipelines:
  - name: shop
    kafka: {brokers: ["kafka:19092"], topicPattern: 'shop\..*'}
    format: debezium
    lake:
      warehouse: s3://lake/mirror
      store: {endpoint: "http://s3:8333"}
    commit: {interval: 2s}
