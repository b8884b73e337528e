# Every replica reports the same requests and plugins, so each rule takes the max over replicas.
groups:
  - name: haulout
    rules:
      - alert: HauloutDrainStuck
        # Queueing for a budget is what a long rollout looks like.
        expr: |
          max by (request, node, phase) (
            haulout_node_maintenance_state{
              phase=~"Pending|Draining|Restoring",
              reason!~"MaxParallel|MaxUnavailable|OtherDomain|Pause"
            }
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

      - alert: HauloutExternalDrainStuck
        expr: |
          max by (node, phase) (
            haulout_external_drain_state{
              phase=~"Pending|Draining|Restoring",
              reason!~"MaxParallel|MaxUnavailable|OtherDomain|Pause"
            }
          )
        for: 30m
        labels: {severity: warning, cause: blocked}
        annotations:
          summary: Another tool's drain of node {{ $labels.node }} is stuck in {{ $labels.phase }}.
          description: "`haulout why {{ $labels.node }}` shows what it waits for, and what would unblock it."

      - alert: HauloutRollFailed
        # Below maxFailures a roll goes on, with the failed nodes still out.
        expr: |
          max by (request) (haulout_node_roll_state{phase="Failed"})
            or max by (request) (haulout_node_roll_nodes{state="failed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: NodeRoll {{ $labels.request }} has stopped, or one of its nodes has failed.
          description: "`haulout status` shows the cause. Mend or release the nodes, and run `haulout restart {{ $labels.request }}`."

      - alert: HauloutNodeDrainStuck
        # Copying and settling are slow by nature. The next rule and each step's timeout cover them.
        expr: |
          max by (request, node, step) (
            haulout_node_drain_state{
              phase!~"Paused|Cancelled|Completed|Failed",
              reason!~"MaxParallel|MaxUnavailable|OtherDomain|Pause|Tolerance|BackendWorking|StorageRecovering"
            }
          )
        for: 30m
        labels: {severity: warning, cause: blocked}
        annotations:
          summary: NodeDrain {{ $labels.request }} is held up.
          description: "`haulout status` shows what it waits for."

      - alert: HauloutNodeDrainStuck
        expr: |
          max by (request, node, step) (haulout_node_drain_state{phase=~"Pending|Running"})
            unless on (request) changes(haulout_node_drain_remaining_bytes[10m]) > 0
        for: 6h
        labels: {severity: warning, cause: no-progress}
        annotations:
          summary: No volume has left node {{ $labels.node }} for six hours.
          description: "`haulout status {{ $labels.node }}` shows the moves in flight. A very large volume may need this long."

      - alert: HauloutNodeDrainFailed
        expr: |
          max by (request, node, step, reason) (
            haulout_node_drain_state{
              phase="Failed",
              step=~"PreflightPassed|K8sNodeCordoned|VolumeAttachmentsDrained|VolumeRepl3Reduced|PoolDrainComplete"
            }
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: NodeDrain {{ $labels.request }} has failed in {{ $labels.step }} with {{ $labels.reason }}.
          description: "`haulout status` shows the cause. Restart it, or delete it to roll it back."

      - alert: HauloutNodeDrainFailed
        expr: |
          max by (request, node, step, reason) (
            haulout_node_drain_state{
              phase="Failed",
              step!~"PreflightPassed|K8sNodeCordoned|VolumeAttachmentsDrained|VolumeRepl3Reduced|PoolDrainComplete"
            }
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: NodeDrain {{ $labels.request }} has failed in {{ $labels.step }}, and storage on node {{ $labels.node }} may be down.
          description: "`haulout status {{ $labels.node }}` shows the cause. Mend it, and run `haulout restart {{ $labels.request }}`."

      - alert: HauloutMigrationStuck
        # Its NodeDrains have alerts of their own, and a rollout has a timeout.
        expr: |
          max by (request, backend) (
            haulout_storage_migration_state{phase=~"Pending|InProgress", reason!~"Draining|BackendWorking"}
          )
        for: 30m
        labels: {severity: warning, cause: blocked}
        annotations:
          summary: StorageMigration {{ $labels.request }} is held up.
          description: "`haulout status` shows what it waits for."

      - alert: HauloutMigrationFailed
        expr: max by (request, backend, reason) (haulout_storage_migration_state{phase="Failed"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: StorageMigration {{ $labels.request }} has stopped with {{ $labels.reason }}.
          description: "`haulout status` shows the cause. Mend it, and run `haulout restart {{ $labels.request }}`."

      - alert: HauloutWorkerDrainFailed
        expr: max by (node, reason) (haulout_worker_drain_state{phase="failed"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The WorkerDrain of node {{ $labels.node }} has failed with {{ $labels.reason }}, and its storage may be down.
          description: "`haulout status {{ $labels.node }}` shows the cause and the fix. It keeps its slot, so other workers wait."

      - alert: HauloutStorageNodeOpsStuck
        # Queueing, copying and settling are slow by nature, and each stage has a timeout.
        expr: |
          max by (request, node, action) (
            haulout_storage_node_ops_state{
              phase=~"Pending|Running",
              reason!~"|MaxParallel|MaxUnavailable|OtherDomain|Pause|Tolerance|BackendWorking|StorageRecovering"
            }
          )
        for: 30m
        labels: {severity: warning, cause: blocked}
        annotations:
          summary: StorageNodeOps {{ $labels.request }} is held up.
          description: "`haulout status` shows what it waits for, such as a pinned volume."

      - alert: HauloutStorageNodeOpsFailed
        expr: max by (request, node, action, reason) (haulout_storage_node_ops_state{phase="Failed"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: StorageNodeOps {{ $labels.request }} has failed with {{ $labels.reason }}.
          description: "`haulout status` shows the cause. Mend it, delete the operation, and create it again."

      - alert: HauloutBreakerTripped
        # NVSentinel has a metric of this name too.
        expr: max(fault_quarantine_breaker_state{state="TRIPPED"} and on (instance) haulout_leader) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The circuit breaker has tripped, so no further faulty node is quarantined.
          description: "`haulout status` shows the faults. Once you know why there are so many, run `haulout breaker reset`."

      - alert: HauloutRuleFailing
        expr: max(haulout_faults{state="unjudged"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A quarantine rule cannot answer, so faulty nodes may stay in service.
          description: "`haulout status` shows the rule and the cause. The events are kept, and tried again."

      - alert: HauloutPublisherUnauthorized
        expr: |
          sum by (reason) (increase(platform_connector_auth_violations_total[5m]) and on (instance) haulout_leader) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Health events keep breaking the rules on publishers, with {{ $labels.reason }}.
          description: Unless they are only audited, they are refused. Check the monitors' tokens and quarantine.intake.

      - alert: HauloutQuarantineDrainFailed
        expr: max(haulout_quarantine_drains{phase="Failed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A quarantined node could not be drained, and will not be repaired.
          description: "`kubectl get quarantinedrains -o wide` shows the cause. Mend it, and delete the drain to start it afresh."

      - alert: HauloutValidationFailed
        expr: max(haulout_validation_requests{phase="Failed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A node has failed its validation, and stays out of service.
          description: "`kubectl get validationrequests -o wide` shows the cause. Mend the node and test it again, or delete the request."

      - alert: HauloutBackendFailing
        expr: sum by (backend) (increase(haulout_driver_calls_total{outcome=~"unavailable|denied"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Backend {{ $labels.backend }} keeps failing to answer, or refuses its credential.
          description: "`haulout status` shows the failure. Work on its nodes waits, and fails when its retries run out."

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
        # `error` is an answer too: the failure of a driver's backend, or of one rule.
        expr: |
          sum by (plugin) (increase(
            haulout_plugin_calls_total{outcome!~"pass|wait|fail|ruled|matched|unmatched|read|working|paused|cancelled|done|error"}[5m]
          )) > 0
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

      - alert: HauloutEventCertificateExpiring
        expr: min(haulout_health_certificate_expiry_timestamp_seconds) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate that Haulout serves to health monitors expires within a week.
          description: It should have been renewed by now. See the operator's log, or cert-manager's.
