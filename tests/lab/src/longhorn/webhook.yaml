apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: validator.longhorn.io}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [longhorn.io], apiVersions: [v1beta2], operations: [UPDATE], resources: [nodes]}
  validations:
    - expression: "!(object.spec.allowScheduling && object.spec.evictionRequested)"
      message: a node cannot allow scheduling while its eviction is requested
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: validator.longhorn.io}
spec: {policyName: validator.longhorn.io, validationActions: [Deny]}
