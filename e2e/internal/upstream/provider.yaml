{{- /* A Cluster API provider's components, but for its CRDs. */ -}}
{{- $labels := printf "{cluster.x-k8s.io/provider: %s}" .Label }}
{{- $pods := printf "{cluster.x-k8s.io/provider: %s, control-plane: controller-manager}" .Label -}}
apiVersion: v1
kind: Namespace
metadata: {name: {{ .Namespace }}, labels: {{ $pods }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Prefix }}-manager, namespace: {{ .Namespace }}, labels: {{ $labels }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Prefix }}-manager-role, labels: {{ $labels }}}
rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ .Prefix }}-manager-rolebinding, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Prefix }}-manager-role}
subjects: [{kind: ServiceAccount, name: {{ .Prefix }}-manager, namespace: {{ .Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Prefix }}-controller-manager, namespace: {{ .Namespace }}, labels: {{ $pods }}}
spec:
  replicas: 1
  selector: {matchLabels: {{ $pods }}}
  template:
    metadata: {labels: {{ $pods }}}
    spec:
      serviceAccountName: {{ .Prefix }}-manager
      {{- with .Tolerates }}
      tolerations: [{key: node-role.kubernetes.io/{{ . }}, effect: NoSchedule}]
      {{- end }}
      {{- if .Restricted }}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      {{- end }}
      containers:
        - name: manager
          image: {{ .Image }}:{{ .Version }}
          args:
            - --leader-elect
            {{- range .Args }}
            - {{ . }}
            {{- end }}
          {{- if .Restricted }}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          {{- end }}
          readinessProbe: {httpGet: {path: /readyz, port: {{ .HealthPort }}}, timeoutSeconds: 5}
          startupProbe: {httpGet: {path: /readyz, port: {{ .HealthPort }}}, periodSeconds: 1, failureThreshold: 600}
{{- if .Webhooks }}
          volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
      volumes: [{name: cert, secret: {secretName: {{ .Prefix }}-webhook-service-cert}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Prefix }}-webhook-service, namespace: {{ .Namespace }}, labels: {{ $labels }}}
spec: {selector: {{ $labels }}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ .Prefix }}-serving-cert, namespace: {{ .Namespace }}, labels: {{ $labels }}}
spec:
  dnsNames: [{{ .Prefix }}-webhook-service.{{ .Namespace }}.svc]
  issuerRef: {kind: Issuer, name: {{ .Prefix }}-selfsigned-issuer}
  secretName: {{ .Prefix }}-webhook-service-cert
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ .Prefix }}-selfsigned-issuer, namespace: {{ .Namespace }}, labels: {{ $labels }}}
spec: {selfSigned: {}}
{{- end }}
{{- range .Webhooks }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: {{ $.Prefix }}-{{ lower . }}-webhook-configuration
  labels: {{ $labels }}
  annotations: {cert-manager.io/inject-ca-from: {{ $.Namespace }}/{{ $.Prefix }}-serving-cert}
webhooks:
  - name: {{ lower . }}.{{ $.Group }}
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    clientConfig: {service: {name: {{ $.Prefix }}-webhook-service, namespace: {{ $.Namespace }}, path: /{{ lower . }}}}
    rules: [{apiGroups: [{{ $.Group }}], apiVersions: ["*"], resources: [{{ $.Admits }}], operations: [CREATE, UPDATE]}]
{{- end }}
