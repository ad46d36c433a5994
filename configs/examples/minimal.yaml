# One topic into one table in a local folder.
pipelines:
  - name: shop
    kafka: {brokers: ["localhost:9092"], topics: [shop.orders]}
    format: debezium
    lake: {warehouse: ./lake, table: shop.orders}
