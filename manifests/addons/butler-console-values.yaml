{{- $ingress := .Addons.Console.Ingress -}}
ingress:
  enabled: {{ $ingress.Enabled }}
{{- if $ingress.Enabled }}
  className: {{ json $ingress.ClassName }}
  hosts:
    - host: {{ json .ConsoleHost }}
      paths:
        - {path: /api, pathType: Prefix, service: server}
        - {path: /ws, pathType: Prefix, service: server}
        - {path: /, pathType: Prefix, service: frontend}
{{- if $ingress.TLS }}
  tls:
    - secretName: {{ json (or $ingress.TLSSecretName "butler-console-tls") }}
      hosts: [{{ json .ConsoleHost }}]

server:
  auth:
    secureCookies: true
{{- end }}
{{- end }}
