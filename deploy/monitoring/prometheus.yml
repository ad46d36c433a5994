# Example Prometheus configuration, for `lakefeed stream --listen 8080 --token-file token`.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: lakefeed
    scrape_interval: 15s
    # Leave this line out if lakefeed was given no token.
    authorization: {credentials_file: token}
    static_configs:
      - targets: ["127.0.0.1:8080"]
