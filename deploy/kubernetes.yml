# The three services, for a Kafka and a Redis that you run. See docs/running/deploying.md.
# One list, so that the Deployments can share their parts.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: d3cas}
    data:
      D3CAS_KAFKA: kafka:9092
      D3CAS_REDIS: redis://redis:6379/0
      D3CAS_FIELDS: x,y

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: d3cas-worker}
    spec:
      replicas: 2
      selector: {matchLabels: {app: d3cas-worker}}
      template:
        metadata: {labels: {app: d3cas-worker}}
        spec: &pod
          enableServiceLinks: false  # a Service named d3cas would set D3CAS_PORT
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumes: [{name: tmp, emptyDir: {}}]
          containers:
            - &container
              name: d3cas
              image: d3cas:0.1.0
              command: [d3cas, worker, --metrics-port, "8000", --host, "0.0.0.0"]
              envFrom: [{configMapRef: {name: d3cas}}, {secretRef: {name: d3cas}}]
              ports: [{name: http, containerPort: 8000}]
              # Five minutes, since another family of processor compiles the kernels as it starts.
              startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, failureThreshold: 60}
              livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
              readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
              resources: {requests: {cpu: 500m, memory: 512Mi}}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: d3cas-master}
    spec:
      replicas: 2  # one is a standby
      selector: {matchLabels: {app: d3cas-master}}
      template:
        metadata: {labels: {app: d3cas-master}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              command: [d3cas, master, --metrics-port, "8000", --host, "0.0.0.0"]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: d3cas-api}
    spec:
      replicas: 2
      selector: {matchLabels: {app: d3cas-api}}
      template:
        metadata: {labels: {app: d3cas-api}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              command: [d3cas, api, --port, "8000", --host, "0.0.0.0"]
              # Ready once, ready for good: while Kafka or Redis is down, it still serves the last snapshot.
              startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, failureThreshold: 60}
              readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}

  - apiVersion: v1
    kind: Service
    metadata: {name: d3cas}
    spec:
      selector: {app: d3cas-api}
      ports: [{name: http, port: 8000, targetPort: http}]
