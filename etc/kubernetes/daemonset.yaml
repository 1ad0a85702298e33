# Sees every GPU through the NVIDIA runtime, and claims none from the scheduler.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpupulse
  labels:
    app.kubernetes.io/name: gpupulse
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpupulse
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpupulse
    spec:
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gpupulse
          # Build it from the Dockerfile, and name your registry here.
          image: gpupulse:0.1.0
          args:
            - --gpu.busy=skip
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
          ports:
            - name: metrics
              containerPort: 9470
          livenessProbe:
            httpGet:
              path: /-/healthy
              port: metrics
          readinessProbe:
            httpGet:
              path: /-/ready
              port: metrics
          # No CPU limit: a throttled worker would read as a slow launch.
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/gpupulse
      volumes:
        # Baselines outlive a restart of the container, but not the pod's replacement.
        - name: state
          emptyDir: {}
