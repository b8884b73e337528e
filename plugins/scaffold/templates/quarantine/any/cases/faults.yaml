name: a fatal fault drains the node
event: {agent: gpu-health-monitor, isFatal: true}
expect:
  verdict: drain
---
name: any other fault only taints it
event: {agent: gpu-health-monitor}
expect:
  rules:
    - rule: degraded
      verdict: mark
      taints: ["example.com/degraded=true:PreferNoSchedule"]
---
name: a setting chooses the monitor that is heeded
settings: {agent: disk-monitor}
event: {agent: gpu-health-monitor, isFatal: true}
expect:
  verdict: ignore
