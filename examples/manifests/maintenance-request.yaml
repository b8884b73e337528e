# Drains worker-1 for as long as it exists. It needs the controller maintenance-request.
apiVersion: nvsentinel.dgxc.nvidia.com/v1
kind: MaintenanceRequest
metadata:
  name: firmware-worker-1
spec:
  healthEvent:
    nodeName: worker-1
    version: 1
    agent: firmware-rollout
    componentClass: Node
    checkName: FirmwareUpdate
    recommendedAction: RESTART_VM
    message: new firmware takes effect at the next start
