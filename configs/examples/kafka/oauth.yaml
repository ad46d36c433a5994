# OAUTHBEARER, with tokens that lakefeed gets and renews by the client credentials grant.
pipelines:
  - name: shop
    kafka:
      brokers: ["kafka:9093"]
      topics: [shop.orders]
      tls: true
      sasl:
        mechanism: oauthbearer
        oauth:
          tokenUrl: https://login.example/oauth2/token
          clientId: lakefeed
          clientSecret: {file: /run/secrets/kafka/client-secret}
          scope: [kafka]
    format: debezium
    lake: {warehouse: ./lake, table: shop.orders}
