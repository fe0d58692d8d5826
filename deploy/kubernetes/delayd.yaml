# Two nodes on a MySQL of yours. Set the image, and create the secret first:
#   kubectl create secret generic delayd --from-file=tokens.yaml \
#     --from-literal=store=mysql://delayd:password@mysql:3306/delayd
apiVersion: apps/v1
kind: Deployment
metadata:
  name: delayd
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: delayd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: delayd}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add DELAYD_ variables
      terminationGracePeriodSeconds: 60 # at least the longest timeout of your queues, and 20 s more
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: delayd}
      containers:
        - name: delayd
          image: delayd:dev # built from deploy/Dockerfile and pushed to your registry
          env:
            - name: DELAYD_STORE
              valueFrom:
                secretKeyRef: {name: delayd, key: store}
            - name: DELAYD_TOKENS_FILE
              value: /etc/delayd/tokens.yaml
          ports:
            - {name: http, containerPort: 7080}
            - {name: grpc, containerPort: 7070}
          # With TLS, add "scheme: HTTPS" to each probe. They need no token or client certificate.
          startupProbe: # leaves time for a migration
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe: # a restart would not mend the store, so this ignores it
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop: # lets the Service drop the pod before it stops listening
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tokens, mountPath: /etc/delayd, readOnly: true} # no subPath, which would miss edits
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: tokens
          secret:
            secretName: delayd
            items: [{key: tokens.yaml, path: tokens.yaml}]
---
apiVersion: v1
kind: Service
metadata:
  name: delayd
spec:
  selector: {app.kubernetes.io/name: delayd}
  ports:
    - {name: http, port: 7080, targetPort: http}
    - {name: grpc, port: 7070, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: delayd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: delayd}
