name: a fatal GPU fault drains
event: {agent: gpu-health-monitor, componentClass: GPU, isFatal: true}
expect:
  rules: [{rule: GPU fatal error ruleset, verdict: drain, taints: [], labels: {}, tests: []}]
---
name: one that is not fatal does not
event: {agent: gpu-health-monitor, componentClass: GPU}
expect: {verdict: ignore}
---
name: nor does one of another class
event: {agent: gpu-health-monitor, componentClass: CPU, isFatal: true}
expect: {verdict: ignore}
---
name: nor one from an unknown agent
event: {agent: stranger, componentClass: GPU, isFatal: true}
expect: {verdict: ignore}
---
name: a cloud's maintenance drains
event: {agent: csp-health-monitor, checkName: CSPMaintenance, isFatal: true}
expect:
  rules: [{rule: CSP health monitor fatal error ruleset, verdict: drain}]
---
name: its other checks do not
event: {agent: csp-health-monitor, checkName: Quota, isFatal: true}
expect: {verdict: ignore}
---
name: a GPU's fault in the syslog drains
event: {agent: syslog-health-monitor, componentClass: GPU, isFatal: true}
expect:
  rules: [{rule: Syslog fatal error ruleset, verdict: drain}]
---
name: so does a NIC's
event: {agent: syslog-health-monitor, componentClass: NIC, isFatal: true}
expect:
  rules: [{rule: Syslog fatal error ruleset, verdict: drain}]
---
name: a disk's does not
event: {agent: syslog-health-monitor, componentClass: Disk, isFatal: true}
expect: {verdict: ignore}
---
name: the NIC monitor drains
event: {agent: nic-health-monitor, isFatal: true}
expect:
  rules: [{rule: NIC health monitor fatal error ruleset, verdict: drain}]
---
name: the object monitor drains
event: {agent: kubernetes-object-monitor, isFatal: true}
expect:
  rules: [{rule: Kubernetes object monitor fatal error ruleset, verdict: drain}]
---
name: a failed certification only taints
event: {agent: nvcre-certification-monitor, checkName: NVCRECertFailed, isFatal: true}
expect:
  rules: [{verdict: mark, taints: ["nvsentinel.dgxc.nvidia.com/nvcre-cert-failed=true:NoSchedule"]}]
---
name: any preflight agent drains
event: {agent: preflight-dcgm-diag, isFatal: true}
expect:
  rules: [{rule: Preflight check fatal error ruleset, verdict: drain}]
---
name: a node problem drains
event: {agent: node-problem-detector, checkName: KernelDeadlock, isFatal: true}
expect:
  rules: [{rule: Node problem detector fatal error ruleset, verdict: drain}]
---
name: a MaintenanceRequest drains without being fatal
event: {agent: lifecycle-manager, metadata: {maintenanceRequestName: firmware}}
expect:
  rules: [{rule: MaintenanceRequest ruleset, verdict: drain}]
---
name: its agent alone does not
event: {agent: lifecycle-manager}
expect: {verdict: ignore}
---
name: nor its key alone
event: {agent: stranger, metadata: {maintenanceRequestName: firmware}}
expect: {verdict: ignore}
---
name: a node can opt out
node: {metadata: {labels: {k8saas.nvidia.com/ManagedByNVSentinel: "false"}}}
event: {agent: gpu-health-monitor, componentClass: GPU, isFatal: true}
expect: {verdict: ignore}
---
name: by the newer label too, and out of MaintenanceRequests
node: {metadata: {labels: {nvsentinel.dgxc.nvidia.com/managed: "false"}}}
event: {agent: lifecycle-manager, metadata: {maintenanceRequestName: firmware}}
expect: {verdict: ignore}
---
name: a node that opts in is drained
node: {metadata: {labels: {nvsentinel.dgxc.nvidia.com/managed: "true"}}}
event: {agent: gpu-health-monitor, componentClass: GPU, isFatal: true}
expect:
  rules: [{rule: GPU fatal error ruleset, verdict: drain}]
