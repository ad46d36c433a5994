# Amazon MSK with IAM. The credentials come from the environment, the pod's role or the instance's.
pipelines:
  - name: shop
    kafka:
      brokers: ["b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098"]
      topics: [shop.orders]
      tls: true
      sasl:
        mechanism: aws-msk-iam
        aws: {region: eu-west-1}
    format: debezium
    lake: {warehouse: ./lake, table: shop.orders}
