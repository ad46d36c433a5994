# yaml-language-server: $schema=/usr/share/lakefeed/lakefeed.schema.json
# Edit this, then: systemctl enable --now lakefeed. After later changes: systemctl reload lakefeed.
pipelines:
  - name: shop
    kafka:
      brokers: ["localhost:9092"]
      topicPattern: shop\..*
    format: debezium
    lake:
      warehouse: /var/lib/lakefeed/lake
