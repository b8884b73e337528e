apiVersion: v2
name: haulout
description: Drains Kubernetes nodes for maintenance, once your checks agree
type: application
version: 0.1.0
appVersion: "0.1.0"
# The CRD has selectable fields, and the chart has admission policies.
kubeVersion: ">=1.31.0-0"
keywords: [drain, maintenance, nodes, operator, webassembly]
