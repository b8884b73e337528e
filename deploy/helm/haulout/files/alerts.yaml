# Every replica reports the same requests and plugins, so each rule takes the max over replicas.
groups:
  - name: haulout
    rules:
      - alert: HauloutDrainStuck
        # Queueing for a budget is what a long rollout looks like.
        expr: |
          max by (request, node, phase) (
            haulout_node_maintenance_state{phase=~"Pending|Draining|Restoring", reason!~"MaxParallel|MaxUnavailable"}
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The maintenance of node {{ $labels.node }} is stuck in {{ $labels.phase }}.
          description: "`haulout status {{ $labels.node }}` shows what it waits for."

      - alert: HauloutDrainFailed
        expr: max by (request, node, reason) (haulout_node_maintenance_state{phase="Failed"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The maintenance of node {{ $labels.node }} has failed with {{ $labels.reason }}.
          description: Retry it or release the node. After a missed deadline, it keeps its cordon and its slot.

      - alert: HauloutPluginFailing
        expr: max by (plugin) (haulout_plugin_broken) == 1
        for: 5m
        labels: {severity: warning, cause: load}
        annotations:
          summary: Plugin {{ $labels.plugin }} cannot load, and may be holding drains.
          description: "`haulout plugin list` shows why."

      - alert: HauloutPluginFailing
        expr: max by (plugin) (haulout_plugin_update_failed) == 1
        for: 15m
        labels: {severity: warning, cause: update}
        annotations:
          summary: Plugin {{ $labels.plugin }} cannot be updated, so its last good version is in force.
          description: "`haulout plugin list` shows why."

      - alert: HauloutPluginFailing
        expr: sum by (plugin) (increase(haulout_plugin_calls_total{outcome!~"pass|wait|fail|ruled"}[5m])) > 0
        for: 10m
        labels: {severity: warning, cause: calls}
        annotations:
          summary: Calls to plugin {{ $labels.plugin }} keep ending without an answer.
          description: "`haulout status` shows the fault."

      - alert: HauloutConfigurationRefused
        expr: max(haulout_config_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest edit of Haulout's configuration is refused.
          description: "`haulout status` shows the line and the cause."

      - alert: HauloutNoLeader
        expr: absent(haulout_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Haulout leads, so no node is drained or released.
          description: Check that its pods run and are scraped. One that is not ready logs why.

      - alert: HauloutCertificateExpiring
        expr: min(haulout_webhook_certificate_expiry_timestamp_seconds) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of Haulout's webhooks expires within a week.
          description: It should have been renewed by now. See the operator's log, or cert-manager's.
