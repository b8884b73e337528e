# Unit tests of the chart's alert rules, for `promtool test rules`.
rule_files: [../deploy/helm/haulout/files/alerts.yaml]
tests:
  - name: a drain is stuck whatever it waits for, unless that is its turn
    interval: 1m
    input_series:
      - series: haulout_node_maintenance_state{pod="a", request="r1", node="n1", phase="Draining", reason="DisruptionBudget"}
        values: 1x19 stale
      - series: haulout_node_maintenance_state{pod="a", request="r1", node="n1", phase="Draining", reason="VolumeAttached"}
        values: _x20 1x20
      - series: haulout_node_maintenance_state{pod="b", request="r1", node="n1", phase="Draining", reason="VolumeAttached"}
        values: _x20 1x20
      - series: haulout_node_maintenance_state{pod="a", request="r2", node="n2", phase="Pending", reason="MaxParallel"}
        values: 1x40
      - series: haulout_node_maintenance_state{pod="a", request="r5", node="n5", phase="Pending", reason="OtherDomain"}
        values: 1x40
      - series: haulout_node_maintenance_state{pod="a", request="r6", node="n6", phase="Pending", reason="Pause"}
        values: 1x40
      - series: haulout_node_maintenance_state{pod="a", request="r3", node="n3", phase="Drained", reason=""}
        values: 1x40
      - series: haulout_node_maintenance_state{pod="a", request="r4", node="n4", phase="Failed", reason="DeadlineExceeded"}
        values: 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: HauloutDrainStuck, exp_alerts: []}
      - eval_time: 31m
        alertname: HauloutDrainStuck
        exp_alerts:
          - exp_labels: {severity: warning, request: r1, node: n1, phase: Draining}
            exp_annotations:
              summary: The maintenance of node n1 is stuck in Draining.
              description: "`haulout status n1` shows what it waits for."
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="HauloutDrainFailed", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{node="n4"}', value: 1}]

  - name: another tool's drain is stuck in the same way, and a roll alerts from its first failure on
    interval: 1m
    input_series:
      - {series: 'haulout_external_drain_state{node="held", phase="Pending", reason="CheckFailed"}', values: 1x40}
      - {series: 'haulout_external_drain_state{node="down", phase="Draining", reason="NodeNotReady"}', values: 1x40}
      - {series: 'haulout_external_drain_state{node="queued", phase="Pending", reason="OtherDomain"}', values: 1x40}
      - {series: 'haulout_external_drain_state{node="empty", phase="Drained", reason=""}', values: 1x40}
      - {series: 'haulout_node_roll_state{request="stopped", phase="Failed"}', values: 1x40}
      - {series: 'haulout_node_roll_nodes{request="stopped", state="failed"}', values: 0x40}
      - {series: 'haulout_node_roll_state{request="limping", phase="Running"}', values: 1x40}
      - {series: 'haulout_node_roll_nodes{request="limping", state="failed"}', values: 1x40}
      - {series: 'haulout_node_roll_state{request="well", phase="Running"}', values: 1x40}
      - {series: 'haulout_node_roll_nodes{request="well", state="failed"}', values: 0x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="HauloutExternalDrainStuck", alertstate="firing"}', eval_time: 29m, exp_samples: []}
      - expr: count by (node) (ALERTS{alertname="HauloutExternalDrainStuck", alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{node="down"}', value: 1}, {labels: '{node="held"}', value: 1}]
      - expr: count by (request) (ALERTS{alertname="HauloutRollFailed", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{request="limping"}', value: 1}, {labels: '{request="stopped"}', value: 1}]

  - name: a NodeDrain is stuck if it is blocked or its data stays put, and a failure is critical from the stop on
    interval: 1m
    input_series:
      - series: haulout_node_drain_state{request="px/blocked", phase="NotStarted", step="VolumeAttachmentsDrained", reason="DisruptionBudget"}
        values: 1x400
      - series: haulout_node_drain_state{request="px/queued", phase="NotStarted", step="PreflightPassed", reason="Tolerance"}
        values: 1x400
      - series: haulout_node_drain_state{request="px/paused", phase="Paused", step="PoolDrainComplete", reason=""}
        values: 1x400
      - series: haulout_node_drain_state{request="px/moving", phase="Running", step="PoolDrainComplete", reason="BackendWorking"}
        values: 1x400
      - {series: 'haulout_node_drain_remaining_bytes{request="px/moving"}', values: 9x200 8x199}
      - series: haulout_node_drain_state{request="px/still", phase="Running", step="PoolDrainComplete", reason="BackendWorking"}
        values: 1x400
      - {series: 'haulout_node_drain_remaining_bytes{request="px/still"}', values: 9x400}
      - series: haulout_node_drain_state{request="px/early", phase="Failed", step="PoolDrainComplete", reason="NoRoomOnTargets"}
        values: 1x400
      - series: haulout_node_drain_state{request="px/late", phase="Failed", step="NodeWipeComplete", reason="BackendRefused"}
        values: 1x400
    promql_expr_test:
      - expr: count by (request, cause) (ALERTS{alertname="HauloutNodeDrainStuck", alertstate="firing"})
        eval_time: 370m
        exp_samples:
          - {labels: '{request="px/blocked", cause="blocked"}', value: 1}
          - {labels: '{request="px/still", cause="no-progress"}', value: 1}
      - expr: count by (request, severity) (ALERTS{alertname="HauloutNodeDrainFailed", alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{request="px/early", severity="warning"}', value: 1}
          - {labels: '{request="px/late", severity="critical"}', value: 1}

  - name: a migration is stuck on a check, but not while its NodeDrain runs or its time has yet to come
    interval: 1m
    input_series:
      - {series: 'haulout_storage_migration_state{request="px/blocked", phase="Pending", reason="CheckFailed"}', values: 1x40}
      - {series: 'haulout_storage_migration_state{request="px/busy", phase="InProgress", reason="Draining"}', values: 1x40}
      - {series: 'haulout_storage_migration_state{request="px/later", phase="Ready", reason=""}', values: 1x40}
      - {series: 'haulout_storage_migration_state{request="px/failed", phase="Failed", reason="WrongFormat"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname, request) (ALERTS{alertname=~"HauloutMigration.*", alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="HauloutMigrationStuck", request="px/blocked"}', value: 1}
          - {labels: '{alertname="HauloutMigrationFailed", request="px/failed"}', value: 1}

  - name: a backend fails by going on not answering, but not by a passing fault
    interval: 1m
    input_series:
      - {series: 'haulout_driver_calls_total{backend="down", function="read", outcome="denied"}', values: 0+2x30}
      - {series: 'haulout_driver_calls_total{backend="up", function="read", outcome="read"}', values: 0+2x30}
      - {series: 'haulout_driver_calls_total{backend="up", function="stop", outcome="unavailable"}', values: 0x12 1x18}
    promql_expr_test:
      - expr: count by (backend) (ALERTS{alertname="HauloutBackendFailing", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{backend="down"}', value: 1}]

  - name: a plugin fails by not loading, not updating or not answering, but not by saying no
    interval: 1m
    input_series:
      - {series: 'haulout_plugin_broken{pod="a", plugin="broken"}', values: 1x30}
      - {series: 'haulout_plugin_broken{pod="b", plugin="broken"}', values: 0x30}
      - {series: 'haulout_plugin_broken{pod="a", plugin="strict"}', values: 0x30}
      - {series: 'haulout_plugin_update_failed{pod="a", plugin="outdated"}', values: 1x30}
      - {series: 'haulout_plugin_update_failed{pod="a", plugin="strict"}', values: 0x30}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="slow", outcome="timeout"}', values: 0+2x30}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="strict", outcome="fail"}', values: 0+2x30}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="strict", outcome="timeout"}', values: 0x12 1x18}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="px", outcome="read"}', values: 0+2x30}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="px", outcome="working"}', values: 0+2x30}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="rules", outcome="matched"}', values: 0+2x30}
      - {series: 'haulout_plugin_calls_total{pod="a", plugin="rules", outcome="unmatched"}', values: 0+2x30}
    promql_expr_test:
      - expr: count by (plugin, cause) (ALERTS{alertname="HauloutPluginFailing", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{plugin="broken", cause="load"}', value: 1}
          - {labels: '{plugin="outdated", cause="update"}', value: 1}
          - {labels: '{plugin="slow", cause="calls"}', value: 1}

  - name: a refused configuration fires until it is mended
    interval: 1m
    input_series:
      - {series: 'haulout_config_refused{pod="a"}', values: 1x9 0x9}
      - {series: 'haulout_config_refused{pod="b"}', values: 1x9 0x9}
    promql_expr_test:
      - expr: count(ALERTS{alertname="HauloutConfigurationRefused", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{}', value: 1}]
    alert_rule_test:
      - {eval_time: 11m, alertname: HauloutConfigurationRefused, exp_alerts: []}

  - name: there is no leader if all stand by or all are gone, but a failover is no alert
    interval: 1m
    input_series:
      - {series: 'haulout_leader{pod="a"}', values: 1x4 0x25 stale}
      - {series: 'haulout_leader{pod="b"}', values: 0x5 1x13 0x10 stale}
    alert_rule_test:
      - {eval_time: 12m, alertname: HauloutNoLeader, exp_alerts: []}
    promql_expr_test:
      - expr: count(ALERTS{alertname="HauloutNoLeader", alertstate="firing"})
        eval_time: 26m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count(ALERTS{alertname="HauloutNoLeader", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a certificate fires in its last week
    interval: 1m
    input_series:
      # A week and an hour after the test's clock starts.
      - {series: 'haulout_webhook_certificate_expiry_timestamp_seconds{pod="a"}', values: 608400x130}
      - {series: 'haulout_health_certificate_expiry_timestamp_seconds{pod="a"}', values: 608400x130}
    alert_rule_test:
      - {eval_time: 110m, alertname: HauloutCertificateExpiring, exp_alerts: []}
      - {eval_time: 110m, alertname: HauloutEventCertificateExpiring, exp_alerts: []}
    promql_expr_test:
      - expr: count(ALERTS{alertname=~"Haulout.*CertificateExpiring", alertstate="firing"})
        eval_time: 125m
        exp_samples: [{labels: '{}', value: 2}]

  - name: a failed worker or operation alerts, as does an operation that waits for more than its turn or its backend
    interval: 1m
    input_series:
      - {series: 'haulout_worker_drain_state{node="w1", phase="failed", reason="DeadlineExceeded"}', values: 1x40}
      - {series: 'haulout_worker_drain_state{node="w2", phase="detected", reason="Tolerance"}', values: 1x40}
      - {series: 'haulout_storage_node_ops_state{node="w3", phase="Pending", reason="PinnedVolumeBlocking"}', values: 1x40}
      - {series: 'haulout_storage_node_ops_state{node="w4", phase="Running", reason="BackendWorking"}', values: 1x40}
      - {series: 'haulout_storage_node_ops_state{node="w5", phase="Failed", reason="BackendRefused"}', values: 1x40}
      - {series: 'haulout_storage_node_ops_state{node="vendors", phase="Running", reason=""}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertname=~".*(Worker|Ops).*", alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="HauloutWorkerDrainFailed", node="w1"}', value: 1}
          - {labels: '{alertname="HauloutStorageNodeOpsStuck", node="w3"}', value: 1}
          - {labels: '{alertname="HauloutStorageNodeOpsFailed", node="w5"}', value: 1}

  - name: our own breaker and our own publishers alert, but not NVSentinel's, and not one stray call
    interval: 1m
    input_series:
      - {series: 'haulout_leader{instance="a"}', values: 1x40}
      - {series: 'fault_quarantine_breaker_state{instance="a", state="CLOSED"}', values: 1x19 0x20}
      - {series: 'fault_quarantine_breaker_state{instance="a", state="TRIPPED"}', values: 0x19 1x20}
      - {series: 'fault_quarantine_breaker_state{instance="nvsentinel", state="TRIPPED"}', values: 1x40}
      - {series: 'platform_connector_auth_violations_total{instance="a", reason="node_mismatch"}', values: 0+1x40}
      - {series: 'platform_connector_auth_violations_total{instance="a", reason="token_invalid"}', values: 0x19 1x20}
      - {series: 'platform_connector_auth_violations_total{instance="nvsentinel", reason="token_missing"}', values: 0+1x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: HauloutBreakerTripped, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, reason, severity) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="HauloutBreakerTripped", severity="critical"}', value: 1}
          - {labels: '{alertname="HauloutPublisherUnauthorized", reason="node_mismatch", severity="warning"}', value: 1}

  - name: a fault that no rule could judge, a failed drain and a failed test alert, and work under way does not
    interval: 1m
    input_series:
      - {series: 'haulout_leader{instance="a"}', values: 1x20}
      - {series: 'haulout_faults{state="enforced"}', values: 3x20}
      - {series: 'haulout_faults{state="unjudged"}', values: 0x9 1x10}
      - {series: 'haulout_quarantine_drains{phase="Draining"}', values: 2x20}
      - {series: 'haulout_quarantine_drains{phase="Failed"}', values: 0x9 1x10}
      - {series: 'haulout_validation_requests{phase="Running"}', values: 2x20}
      - {series: 'haulout_validation_requests{phase="Failed"}', values: 0x9 1x10}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="HauloutRuleFailing"}', value: 1}
          - {labels: '{alertname="HauloutQuarantineDrainFailed"}', value: 1}
          - {labels: '{alertname="HauloutValidationFailed"}', value: 1}
