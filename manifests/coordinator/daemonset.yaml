# The pivot fills in the image and adds the arguments that name the cluster.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: furrow
  namespace: furrow-system
  labels: {app.kubernetes.io/name: furrow}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: furrow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: furrow}
    spec:
      serviceAccountName: furrow
      priorityClassName: system-cluster-critical
      # It must work while the CNI or cluster DNS does not.
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - operator: Exists
      containers:
        - name: furrow
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --node-name=$(NODE_NAME)
            - --node-address=$(NODE_ADDRESS)
            - --state-dir=/var/lib/furrow
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - {name: SSL_CERT_FILE, value: /etc/furrow/roots/roots.pem}
            - {name: HOME, value: /tmp}
          ports:
            - {name: metrics, containerPort: 9471}
            - {name: registry, containerPort: 9472}
            - {name: state, containerPort: 9473}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 20m, memory: 128Mi}
          securityContext:
            # Root owns the host's directory; it needs no capability for that.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/furrow}
            - {name: roots, mountPath: /etc/furrow/roots, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: state
          hostPath: {path: /var/lib/furrow-coordinator}
        - name: roots
          configMap: {name: furrow-ca-roots}
        - name: tmp
          emptyDir: {}
