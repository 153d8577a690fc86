{{- with index .Values "steward-etcd" }}
{{- if .deploy }}
{{- if and .selfSignedCertificates.enabled .certManager.enabled }}
{{- fail "selfSignedCertificates.enabled and certManager.enabled exclude each other" }}
{{- end }}
{{- $name := .fullnameOverride }}{{ $namespace := $.Release.Namespace }}
{{- $labels := dict "app.kubernetes.io/name" "steward-etcd" "app.kubernetes.io/instance" $.Release.Name | toJson }}
{{- $ca := print $name (.certManager.enabled | ternary "-ca" "-certs") }}
{{- $client := print $name (.certManager.enabled | ternary "-client-certs" "-root-client-certs") }}
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ $namespace }}, labels: {{ $labels }}}
spec: {clusterIP: None, selector: {{ $labels }}, ports: [{name: client, port: 2379}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}, namespace: {{ $namespace }}, labels: {{ $labels }}}
spec:
  serviceName: {{ $name }}
  replicas: {{ .replicas }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      {{- include "lab.placement" . | nindent 6 }}
      containers:
        - name: etcd
          image: {{ .image.repository }}:{{ .image.tag | default "v3.5.17" }}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: data, mountPath: /var/run/etcd}, {name: certs, mountPath: /etc/etcd/pki}]
      volumes:
        - name: certs
          {{- if .certManager.enabled }}
          secret: {secretName: {{ $name }}-server-certs, items: [{key: tls.crt, path: server.pem}, {key: tls.key, path: server-key.pem}]}
          {{- else }}
          secret: {secretName: {{ $ca }}}
          {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: {{ .persistentVolumeClaim.storageClassName }}
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .persistentVolumeClaim.size }}}}
{{- if .certManager.enabled }}
---
{{ include "lab.certificate" (list $ $ca (dict "isCA" true "commonName" $ca "secretName" $ca "issuerRef" .certManager.issuerRef)) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $ca }}, namespace: {{ $namespace }}}
spec: {ca: {secretName: {{ $ca }}}}
{{- range list $client (print $name "-server-certs") }}
---
{{ include "lab.certificate" (list $ . (dict "commonName" . "secretName" . "issuerRef" (dict "kind" "Issuer" "name" $ca))) }}
{{- end }}
{{- end }}
{{- if .datastore.enabled }}
---
apiVersion: steward.butlerlabs.dev/v1alpha1
kind: DataStore
metadata: {name: {{ .datastore.name }}, labels: {{ $labels }}}
spec:
  driver: etcd
  endpoints:
    {{- range until (int .replicas) }}
    - {{ $name }}-{{ . }}.{{ $name }}.{{ $namespace }}.svc.cluster.local:2379
    {{- end }}
  tlsConfig:
    certificateAuthority:
      certificate: {secretReference: {namespace: {{ $namespace }}, name: {{ $ca }}, keyPath: ca.crt}}
      privateKey: {secretReference: {namespace: {{ $namespace }}, name: {{ $ca }}, keyPath: {{ .certManager.enabled | ternary "tls.key" "ca.key" }}}}
    clientCertificate:
      certificate: {secretReference: {namespace: {{ $namespace }}, name: {{ $client }}, keyPath: tls.crt}}
      privateKey: {secretReference: {namespace: {{ $namespace }}, name: {{ $client }}, keyPath: tls.key}}
{{- end }}
{{- end }}
{{- end }}
