# For the Prometheus Operator. Add the labels that your Prometheus' podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpupulse
  labels:
    app.kubernetes.io/name: gpupulse
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpupulse
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      interval: 30s
      # The rules and the dashboard expect this job, and the node as the instance.
      relabelings:
        - targetLabel: job
          replacement: gpupulse
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
