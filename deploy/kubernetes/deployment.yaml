# The daemon. Set the image and the configuration, and create the secret first:
#   kubectl create secret generic lakefeed --from-literal=token=… --from-literal=kafka-password=…
apiVersion: v1
kind: ConfigMap
metadata:
  name: lakefeed
data:
  lakefeed.yaml: |
    pipelines:
      - name: shop
        kafka:
          brokers: ["kafka:9093"]
          topicPattern: shop\..*
          tls: true
          sasl:
            mechanism: scram-sha-512
            username: lakefeed
            password: {file: /run/secrets/lakefeed/kafka-password}
        format: debezium
        lake:
          warehouse: s3://lake/mirror
          store: {region: eu-west-1}
---
# Bind this account to a cloud role that may use the bucket.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lakefeed
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lakefeed
spec:
  replicas: 1
  # Overlapping pods would be safe, but the new one would rebuild its key indexes twice.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: lakefeed}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lakefeed}
    spec:
      serviceAccountName: lakefeed
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lakefeed
          image: registry.example/lakefeed:0.0.0
          args: [stream, -c, /etc/lakefeed/lakefeed.yaml, --listen, "0.0.0.0:8080", --allow-host, lakefeed]
          env:
            - name: LAKEFEED_TOKEN
              valueFrom:
                secretKeyRef: {name: lakefeed, key: token}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            # The memory budget follows this limit.
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/lakefeed, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/lakefeed, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: lakefeed}
        - name: secrets
          secret: {secretName: lakefeed, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: lakefeed
  labels: {app.kubernetes.io/name: lakefeed}
spec:
  selector: {app.kubernetes.io/name: lakefeed}
  # The console and the metrics matter most when a pipeline is not ready.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
