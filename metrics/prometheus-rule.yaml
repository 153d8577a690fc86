# Made from alerts.yaml by: go test ./metrics -update
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: furrow
  namespace: furrow-system
  labels: {app.kubernetes.io/name: furrow}
spec:
  groups:
    - name: furrow
      rules:
        # A stuck step is always a blocker: its cause's code, or StepStalled. A finding has waited out its own hold-off.
        - alert: FurrowBlocked
          expr: max by (cluster, code) (furrow_findings{severity="blocker"}) > 0
          for: 30s
          labels:
            severity: critical
          annotations:
            summary: '{{ or $labels.cluster "A cluster" }} is blocked by {{ $labels.code }}.'
            description: The furrow status and furrow doctor commands give the evidence and the fix.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#{{ $labels.code | toLower }}

        - alert: FurrowAgentSilent
          expr: max by (cluster, node) (furrow_agent_expected) == 1 unless on (cluster, node) furrow_agent_connected == 1
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: The agent on {{ $labels.node }} is silent.
            description: furrow status {{ $labels.cluster }} says whether the agent is down, or the node is down or cut off.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#agentdown

        - alert: FurrowVIPUnclaimed
          expr: max by (cluster) (furrow_vip_holders) == 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: No node of {{ $labels.cluster }} is seen to hold the VIP.
            description: Clients that use the VIP cannot reach the Kubernetes API.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#vipunclaimed

        - alert: FurrowVIPSplitBrain
          expr: max by (cluster) (furrow_vip_holders) > 1
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: '{{ $value }} nodes of {{ $labels.cluster }} hold the VIP.'
            description: Connections to the Kubernetes API break whenever a client's ARP cache changes sides.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#vipsplitbrain

        # An unknown volume is on a silent node, which has its own alert.
        - alert: FurrowVolumeUnhealthy
          expr: max by (cluster, node, volume) (furrow_volume_state{state!~"ready|unknown"}) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Volume {{ $labels.volume }} on {{ $labels.node }} is unhealthy.
            description: It is missing, on the wrong disk, unmounted, read-only or full. furrow status {{ $labels.cluster }} says which.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#volumenotready

        # A job should have a leader if it had a coordinator in the last day, or is named furrow and has targets.
        - alert: FurrowCoordinatorMissing
          expr: |-
            group by (job) (last_over_time(furrow_coordinator_active[1d]) or up{job="furrow"})
              unless on (job) furrow_coordinator_active == 1
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No coordinator leads in job {{ $labels.job }}.
            description: Nothing observes the cluster, so Furrow's other alerts cannot fire.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#coordinatormissing

        - alert: FurrowCertificateExpiring
          expr: max by (cluster, node) (furrow_agent_certificate_expiry_time_seconds) - time() < 30 * 86400
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A certificate of the agent on {{ $labels.node }} has less than 30 days left.
            description: The coordinator renews it with a third of its life left, so renewal has been failing.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#certificateexpiring

        - alert: FurrowSnapshotOverdue
          expr: max by (cluster) (furrow_snapshot_deadline_time_seconds) < time()
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The scheduled etcd snapshots of {{ $labels.cluster }} are overdue.
            description: A restore would lose more than the schedule allows. furrow status {{ $labels.cluster }} says why.
            runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#backupoverdue
