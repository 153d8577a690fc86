{{- $ingress := .Addons.Console.Ingress -}}
server:
  auth:
    # The chart makes no key for sessions, and without one the server signs them with a published default.
    existingSecret: butler-console-session
{{- if and $ingress.Enabled $ingress.TLS }}
    secureCookies: true
{{- end }}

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
{{- end }}
{{- end }}
