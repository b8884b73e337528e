# Rule sets in the forms that NVSentinel documents.
defaults:
  settings:
    ruleSets:
      - enabled: true
        version: "1"
        name: "gpu-or-syslog"
        priority: 100
        match:
          all:
            - kind: "HealthEvent"
              expression: "event.agent == 'gpu-health-monitor' && event.isFatal == true"
            - kind: "Node"
              expression: |
                !('k8saas.nvidia.com/ManagedByNVSentinel' in node.metadata.labels &&
                  node.metadata.labels['k8saas.nvidia.com/ManagedByNVSentinel'] == "false")
          any:
            - kind: "HealthEvent"
              expression: "event.recommendedAction == 15"
            - kind: "HealthEvent"
              expression: |
                event.agent == 'syslog-health-monitor' &&
                (event.errorCode == null || !event.errorCode.exists(e, e == '45'))
        cordon:
          shouldCordon: true
        taint: {key: "nvidia.com/gpu-error", value: "fatal", effect: "NoSchedule"}
        label: {key: "nvidia.com/gpu-fault", value: "active"}
      - version: 1
        name: "fell off the bus"
        match:
          any:
            - kind: "HealthEvent"
              expression: "event.errorCode != null && '79' in event.errorCode"
        cordon: {shouldCordon: false}
        taint: {key: "nvidia.com/xid", value: 79, effect: "NoExecute"}
        label: {}
      - enabled: false
        name: "retired"
        match:
          all: [{kind: "HealthEvent", expression: "this is not CEL"}]
---
name: a set that fires asks for all that it says
event: {agent: gpu-health-monitor, isFatal: true}
expect:
  rules:
    - rule: gpu-or-syslog
      verdict: drain
      priority: 100
      taints: ["nvidia.com/gpu-error=fatal:NoSchedule"]
      labels: {nvidia.com/gpu-fault: active}
---
name: all needs every rule
node: {metadata: {labels: {k8saas.nvidia.com/ManagedByNVSentinel: "false"}}}
event: {agent: gpu-health-monitor, isFatal: true}
expect: {verdict: ignore}
---
name: any fires the set although all does not
node: {metadata: {labels: {k8saas.nvidia.com/ManagedByNVSentinel: "false"}}}
event: {recommendedAction: RESTART_VM}
expect: {verdict: drain}
---
name: an event without codes has null for them
event: {agent: syslog-health-monitor}
expect: {verdict: drain}
---
name: an excluded code fires nothing
event: {agent: syslog-health-monitor, errorCode: ["13", "45"]}
expect: {verdict: ignore}
---
name: every set is evaluated, in order
event: {agent: syslog-health-monitor, errorCode: ["79"]}
expect:
  rules:
    - {rule: gpu-or-syslog, verdict: drain}
    - rule: fell off the bus
      verdict: mark
      priority: 0
      taints: ["nvidia.com/xid=79:NoExecute"]
      labels: {}
---
name: the defaults are gone
event: {agent: nic-health-monitor, isFatal: true}
expect: {verdict: ignore}
