---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.haulout.dev
spec:
  group: haulout.dev
  names:
    categories:
    - haulout
    kind: NodeMaintenance
    plural: nodemaintenances
    shortNames:
    - nm
    singular: nodemaintenance
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress.remaining
      name: Pods left
      type: integer
    - jsonPath: .status.blockers[0].name
      name: Waiting for
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          While it exists, its node is wanted out of service. Deleting it brings the node
          back.
        properties:
          spec:
            description: Which node is wanted out of service, and why.
            properties:
              drain:
                description: Overrides the configuration's drain rules for this request.
                properties:
                  deadline:
                    description: >-
                      How long after the cordon the drain fails, forcing nothing. 1h by default; 0
                      for never.
                    maximum: 0.0
                    minimum: 0.0
                    nullable: true
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    x-kubernetes-int-or-string: true
                  deleteEmptyDirData:
                    description: |-
                      Whether to evict pods with emptyDir volumes, whose data is lost. If unset, they hold the
                      drain unless an annotation policy waives that.
                    nullable: true
                    type: boolean
                  evictUnmanagedPods:
                    description: |-
                      Whether to evict pods that nothing will recreate. If unset, they hold the drain unless an
                      annotation policy waives that.
                    nullable: true
                    type: boolean
                  gracePeriod:
                    description: >-
                      How long each pod has to stop, at least 1s. By default, the pod's own grace
                      period.
                    maximum: 0.0
                    minimum: 0.0
                    nullable: true
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    x-kubernetes-int-or-string: true
                  podSelector:
                    description: Evict only these pods, and leave the others running.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How to compare it.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: What to compare it with.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need at least one value; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                              0)
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        type: object
                    type: object
                  skipWaitForDeleteTimeout:
                    description: |-
                      Stop waiting for a pod that is still terminating this long after its grace period ended.
                      By default, and with 0, the drain keeps waiting.
                    maximum: 0.0
                    minimum: 0.0
                    nullable: true
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    x-kubernetes-int-or-string: true
                  unreachablePods:
                    description: |-
                      What to do about an evicted pod past its grace period while the node is unreachable:
                      wait (the default), ignore it, or forceDelete it although it may still be running.
                    enum:
                    - wait
                    - ignore
                    - forceDelete
                    - null
                    nullable: true
                    type: string
                type: object
              nodeName:
                description: The node to take out of service.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: "nodeName cannot change: create another NodeMaintenance for the other node"
                  rule: self == oldSelf
              reason:
                description: Why, for the people and the checks that see this request.
                maxLength: 1024
                type: string
              retry:
                description: >-
                  Any edit of the spec restarts a failed request. Raise this when nothing else
                  needs to change.
                format: int32
                nullable: true
                type: integer
            required:
            - nodeName
            type: object
          status:
            description: >-
              Where a request stands. With the node's holds and the slots, this is all the
              state there is.
            nullable: true
            properties:
              arrival:
                description: Orders requests that were created within the same second.
                format: int64
                nullable: true
                type: integer
              blockers:
                description: |-
                  What the request waits for, those that need a person first. At most 100 are listed,
                  and of pods that are merely terminating, 10.
                items:
                  description: Something that work is waiting for.
                  properties:
                    kind:
                      description: Check, Budget, Pod, VolumeAttachment, Node or ConfigMap.
                      type: string
                    message:
                      description: Why, and what would clear it.
                      type: string
                    name:
                      description: Which one.
                      type: string
                    namespace:
                      description: The namespace of a pod.
                      nullable: true
                      type: string
                    reason:
                      description: Why, as a stable word for programs.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                type: array
              conditions:
                description: >-
                  PreflightPassed, SlotAcquired, Cordoned, PodsEvicted, VolumesDetached and
                  Drained.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadline:
                description: When the drain fails if it has not finished.
                format: date-time
                nullable: true
                type: string
              message:
                description: One line on what is happening.
                type: string
              nodeUid:
                description: The Node that the request is bound to. Another of the same name is left alone.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                type: integer
              phase:
                description: The stage that the request has reached.
                enum:
                - Pending
                - Draining
                - Drained
                - Restoring
                - Failed
                - Overridden
                type: string
              preflight:
                description: The latest answers of the preflight checks.
                nullable: true
                properties:
                  checks:
                    description: Each check's answer.
                    items:
                      description: One check's answer.
                      properties:
                        lastRun:
                          description: When it gave this answer.
                          format: date-time
                          type: string
                        message:
                          description: What it found.
                          type: string
                        name:
                          description: The plugin's name, followed by the check's if the plugin has several.
                          type: string
                        passed:
                          description: >-
                            Whether it passed. One that is only monitored may be false without holding the
                            node.
                          type: boolean
                      required:
                      - lastRun
                      - message
                      - name
                      - passed
                      type: object
                    type: array
                  lastEvaluated:
                    description: When these answers were given. A run that changes none of them is not recorded.
                    format: date-time
                    type: string
                  verdict:
                    description: Passed once no enforced check holds the node.
                    enum:
                    - Passed
                    - Failed
                    type: string
                required:
                - checks
                - lastEvaluated
                - verdict
                type: object
              progress:
                description: How far evictions have come.
                nullable: true
                properties:
                  remaining:
                    description: Pods that must leave and have not finished doing so.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  skipped:
                    description: Pods that stay on the node, such as those of DaemonSets.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    description: Pods that have left or must leave, late arrivals included.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - remaining
                - skipped
                - total
                type: object
              reason:
                description: Why it failed or was overridden, as a stable word for programs.
                nullable: true
                type: string
              startedAt:
                description: When evictions were cleared to begin.
                format: date-time
                nullable: true
                type: string
            required:
            - message
            - observedGeneration
            - phase
            type: object
        required:
        - spec
        title: NodeMaintenance
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    served: true
    storage: true
    subresources:
      status: {}
