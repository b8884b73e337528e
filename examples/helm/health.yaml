# Takes events from NVSentinel's monitors at their usual socket, has a drained node rebooted by
# NVSentinel's janitor, and tests it before it takes pods again.
image:
  repository: registry.example.com/platform/haulout

controllers: {maintenance-request: true}
events:
  enabled: true
  relay: {enabled: true}

config:
  quarantine:
    repairs:
      - name: reboot
        actions: [RESTART_BM, RESTART_VM]
        template:
          apiVersion: janitor.dgxc.nvidia.com/v1alpha1
          kind: RebootNode
          spec: {nodeName: "{{ .NodeName }}"}
  validation:
    tests:
      burn-in: {image: "registry.example.com/platform/burn-in:1.0"}
    defaultTests: [burn-in]
    afterRepair: {}

rbac:
  extraRules: [{apiGroups: [janitor.dgxc.nvidia.com], resources: [rebootnodes], verbs: [create]}]
