# Beside an NVSentinel in namespace nvsentinel, which keeps its faults and its tests. Haulout hands it
# each MaintenanceRequest once the checks have passed and the node has a slot.
image:
  repository: registry.example.com/platform/haulout

controllers: {quarantine: false, validation-request: false, maintenance-request: true}
maintenanceRequest:
  publishTo: socket
  leaseNamespace: nvsentinel
