# A backfill in four shards. It upserts, so a shard that is tried again after its commit doubles no row.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lakefeed-backfill
data:
  lakefeed.yaml: |
    datasources:
      lake: {type: s3, bucket: lake, region: eu-west-1}
  job.json: |
    {"steps": [
      {"stepType": "s3", "parameter": {
        "datasource": "lake", "object": ["exports/shop/orders/${bizdate}/*.csv"], "skipHeader": true,
        "column": [{"name": "id", "type": "long"}, {"name": "status", "type": "string"}]}},
      {"stepType": "iceberg", "parameter": {
        "datasource": "lake", "warehouse": "mirror", "table": "shop.orders", "writeMode": "upsert", "key": ["id"]}}
    ], "setting": {"errorLimit": {"record": 0}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: lakefeed-backfill
spec:
  completionMode: Indexed
  # Keep the number after --shard the same.
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # Status 2 is a bad script or configuration, which no retry fixes.
      - action: FailJob
        onExitCodes: {containerName: lakefeed, operator: In, values: [2]}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lakefeed-backfill}
    spec:
      restartPolicy: Never
      # From deployment.yaml.
      serviceAccountName: lakefeed
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lakefeed
          image: registry.example/lakefeed:0.0.0
          args: [batch, /etc/lakefeed/job.json, -c, /etc/lakefeed/lakefeed.yaml, --scheduled, "2026-01-31", --shard, "$(JOB_COMPLETION_INDEX)/4"]
          workingDir: /tmp
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/lakefeed, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: lakefeed-backfill}
        - name: tmp
          emptyDir: {}
