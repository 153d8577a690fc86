deployment:
  replicas: {{ min 2 .Schedulable }}

ingressClass:
  enabled: true
  isDefaultClass: true
