# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a stuck step fires, and resolves when its finding clears
    interval: 1m
    input_series:
      - {series: 'furrow_findings{cluster="demo",code="StepStalled",severity="blocker",instance="a"}', values: 1 1 1 stale}
      - {series: 'furrow_findings{cluster="demo",code="StepStalled",severity="blocker",instance="b"}', values: 1 1 1 stale}
    alert_rule_test:
      - {eval_time: 0s, alertname: FurrowBlocked}
      - eval_time: 1m
        alertname: FurrowBlocked
        exp_alerts:
          - exp_labels: {cluster: demo, code: StepStalled, severity: critical}
            exp_annotations:
              summary: demo is blocked by StepStalled.
              description: The furrow status and furrow doctor commands give the evidence and the fix.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#stepstalled
      - {eval_time: 3m, alertname: FurrowBlocked}

  - name: a source of findings alone fires for its blockers, not its warnings, and is no missing coordinator
    interval: 1m
    input_series:
      - {series: 'up{job="doctor"}', values: 1x10}
      - {series: 'furrow_findings{job="doctor",code="VIPConflict",severity="blocker"}', values: 1x10}
      - {series: 'furrow_findings{job="doctor",code="ExtensionMissing",severity="warning"}', values: 1x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: FurrowBlocked
        exp_alerts:
          - exp_labels: {code: VIPConflict, severity: critical}
            exp_annotations:
              summary: A cluster is blocked by VIPConflict.
              description: The furrow status and furrow doctor commands give the evidence and the fix.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#vipconflict
      - {eval_time: 10m, alertname: FurrowCoordinatorMissing}

  - name: a silent agent fires; one that restarts, is not due yet, or was removed does not
    interval: 1m
    input_series:
      - {series: 'furrow_agent_expected{cluster="demo",node="silent"}', values: 1x5}
      - {series: 'furrow_agent_connected{cluster="demo",node="silent"}', values: 1 0x4}
      - {series: 'furrow_agent_expected{cluster="demo",node="restarts"}', values: 1x5}
      - {series: 'furrow_agent_connected{cluster="demo",node="restarts"}', values: 1 0 1 1 0 1}
      - {series: 'furrow_agent_expected{cluster="demo",node="booting"}', values: 0x5}
      - {series: 'furrow_agent_connected{cluster="demo",node="booting"}', values: 0x5}
      - {series: 'furrow_agent_expected{cluster="demo",node="removed"}', values: 1 1 stale}
      - {series: 'furrow_agent_connected{cluster="demo",node="removed"}', values: 1 0 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: FurrowAgentSilent}
      - eval_time: 4m
        alertname: FurrowAgentSilent
        exp_alerts:
          - exp_labels: {cluster: demo, node: silent, severity: warning}
            exp_annotations:
              summary: The agent on silent is silent.
              description: furrow status demo says whether the agent is down, or the node is down or cut off.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#agentdown

  - name: no or two VIP holders fire; a failover and two observers of one holder do not
    interval: 30s
    input_series:
      - {series: 'furrow_vip_holders{cluster="none"}', values: 1 0x6}
      - {series: 'furrow_vip_holders{cluster="two"}', values: 1 2x6}
      - {series: 'furrow_vip_holders{cluster="failover"}', values: 1 1 1 0 0 2 2 1}
      - {series: 'furrow_vip_holders{cluster="pivot",instance="a"}', values: 1x7}
      - {series: 'furrow_vip_holders{cluster="pivot",instance="b"}', values: 1x7}
    alert_rule_test:
      - {eval_time: 1m, alertname: FurrowVIPUnclaimed}
      - {eval_time: 1m, alertname: FurrowVIPSplitBrain}
      - eval_time: 2m
        alertname: FurrowVIPUnclaimed
        exp_alerts:
          - exp_labels: {cluster: none, severity: critical}
            exp_annotations:
              summary: No node of none is seen to hold the VIP.
              description: Clients that use the VIP cannot reach the Kubernetes API.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#vipunclaimed
      - eval_time: 3m
        alertname: FurrowVIPSplitBrain
        exp_alerts:
          - exp_labels: {cluster: two, severity: critical}
            exp_annotations:
              summary: 2 nodes of two hold the VIP.
              description: Connections to the Kubernetes API break whenever a client's ARP cache changes sides.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#vipsplitbrain

  - name: a volume that goes from one bad state to another fires; a ready or unknown one does not
    interval: 1m
    input_series:
      - {series: 'furrow_volume_state{cluster="demo",node="a",volume="data",state="full"}', values: 1 1 1 stale}
      - {series: 'furrow_volume_state{cluster="demo",node="a",volume="data",state="read-only"}', values: _ _ _ 1x4}
      - {series: 'furrow_volume_state{cluster="demo",node="b",volume="data",state="ready"}', values: 1x7}
      - {series: 'furrow_volume_state{cluster="demo",node="c",volume="data",state="unknown"}', values: 1x7}
    alert_rule_test:
      - {eval_time: 4m, alertname: FurrowVolumeUnhealthy}
      - eval_time: 6m
        alertname: FurrowVolumeUnhealthy
        exp_alerts:
          - exp_labels: {cluster: demo, node: a, volume: data, severity: warning}
            exp_annotations:
              summary: Volume data on a is unhealthy.
              description: It is missing, on the wrong disk, unmounted, read-only or full. furrow status demo says which.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#volumenotready

  - name: followers alone, vanished targets and dead targets fire; a change of leader does not
    interval: 1m
    input_series:
      - {series: 'furrow_coordinator_active{job="followers",instance="a"}', values: 0x10}
      - {series: 'furrow_coordinator_active{job="followers",instance="b"}', values: 0x10}
      - {series: 'furrow_coordinator_active{job="vanished",instance="a"}', values: 1 stale}
      - {series: 'up{job="furrow",instance="a"}', values: 0x10}
      - {series: 'furrow_coordinator_active{job="election",instance="a"}', values: 1 1 stale}
      - {series: 'furrow_coordinator_active{job="election",instance="b"}', values: 0 0 0 1x7}
      - {series: 'furrow_coordinator_active{job="election",instance="c"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: FurrowCoordinatorMissing}
      - eval_time: 10m
        alertname: FurrowCoordinatorMissing
        exp_alerts:
          - exp_labels: {job: followers, severity: critical}
            exp_annotations:
              summary: No coordinator leads in job followers.
              description: &blind Nothing observes the cluster, so Furrow's other alerts cannot fire.
              runbook_url: &missing https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#coordinatormissing
          - exp_labels: {job: vanished, severity: critical}
            exp_annotations: {summary: No coordinator leads in job vanished., description: *blind, runbook_url: *missing}
          - exp_labels: {job: furrow, severity: critical}
            exp_annotations: {summary: No coordinator leads in job furrow., description: *blind, runbook_url: *missing}

  - name: a certificate with 29 days left fires; one with 31, or one that is renewed, does not
    interval: 1m
    input_series:
      - {series: 'furrow_agent_certificate_expiry_time_seconds{cluster="demo",node="a"}', values: 2505600x20}
      - {series: 'furrow_agent_certificate_expiry_time_seconds{cluster="demo",node="b"}', values: 2678400x20}
      - {series: 'furrow_agent_certificate_expiry_time_seconds{cluster="demo",node="c"}', values: 86400x9 31536000x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: FurrowCertificateExpiring}
      - eval_time: 20m
        alertname: FurrowCertificateExpiring
        exp_alerts:
          - exp_labels: {cluster: demo, node: a, severity: warning}
            exp_annotations:
              summary: A certificate of the agent on a has less than 30 days left.
              description: The coordinator renews it with a third of its life left, so renewal has been failing.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#certificateexpiring

  - name: a snapshot's deadline that has passed fires; one that keeps moving ahead does not
    interval: 1m
    input_series:
      - {series: 'furrow_snapshot_deadline_time_seconds{cluster="late"}', values: 600x20}
      - {series: 'furrow_snapshot_deadline_time_seconds{cluster="punctual"}', values: 600+60x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: FurrowSnapshotOverdue}
      - eval_time: 18m
        alertname: FurrowSnapshotOverdue
        exp_alerts:
          - exp_labels: {cluster: late, severity: warning}
            exp_annotations:
              summary: The scheduled etcd snapshots of late are overdue.
              description: A restore would lose more than the schedule allows. furrow status late says why.
              runbook_url: https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#backupoverdue
