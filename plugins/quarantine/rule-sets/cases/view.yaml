name: every field of an event arrives, with doubles for numbers
event:
  version: 2
  agent: a
  componentClass: b
  checkName: c
  isFatal: true
  message: d
  recommendedAction: CUSTOM
  errorCode: [e]
  entitiesImpacted: [{entityType: f, entityValue: g}]
  metadata: {h: i}
  generatedTimestamp: 1970-01-01T00:01:00.000000007Z
  quarantineOverrides: {force: true}
  drainOverrides: {skip: true}
  processingStrategy: 4
  id: j
  customRecommendedAction: k
settings:
  ruleSets:
    - name: whole
      match:
        all:
          - kind: HealthEvent
            expression: |
              event == {
                'version': 2, 'agent': 'a', 'componentClass': 'b', 'checkName': 'c',
                'isFatal': true, 'isHealthy': false, 'message': 'd', 'recommendedAction': 27,
                'errorCode': ['e'], 'entitiesImpacted': [{'entityType': 'f', 'entityValue': 'g'}],
                'metadata': {'h': 'i'}, 'generatedTimestamp': {'seconds': 60, 'nanos': 7},
                'nodeName': 'worker-1', 'quarantineOverrides': {'force': true, 'skip': false},
                'drainOverrides': {'force': false, 'skip': true}, 'processingStrategy': 4,
                'id': 'j', 'customRecommendedAction': 'k'
              }
          - kind: HealthEvent
            expression: |
              [event.version, event.recommendedAction, event.processingStrategy,
               event.generatedTimestamp.seconds, event.generatedTimestamp.nanos]
                .all(number, type(number) == double)
expect: {verdict: mark}
---
name: what is unset is null or zero
event: {}
settings:
  ruleSets:
    - name: bare
      match:
        all:
          - kind: HealthEvent
            expression: |
              [event.errorCode, event.entitiesImpacted, event.metadata, event.generatedTimestamp,
               event.quarantineOverrides, event.drainOverrides].all(field, field == null) &&
              event.message == '' && event.recommendedAction == 0 && event.processingStrategy == 1 &&
              !has(event.drainOverrides.force)
expect: {verdict: mark}
---
name: the record shows a node as the API server does
node:
  metadata: {labels: {a: b}, annotations: {c: d}}
  spec:
    unschedulable: true
    providerID: aws:///i-1
    taints: [{key: e, effect: NoSchedule}, {key: f, value: g, effect: NoExecute}]
event: {}
settings:
  ruleSets:
    - name: from the record
      match:
        all:
          - kind: Node
            expression: |
              node.metadata.name == 'worker-1' && node.metadata.labels.a == 'b' &&
              node.metadata.annotations == {'c': 'd'} && node.spec.unschedulable &&
              node.spec.taints == [{'key': 'e', 'effect': 'NoSchedule'},
                                   {'key': 'f', 'value': 'g', 'effect': 'NoExecute'}]
    - name: from the API server
      match:
        all:
          - kind: Node
            expression: |
              node.spec.providerID.startsWith('aws:') && !has(node.status) &&
              node.spec.taints[0] == {'key': 'e', 'effect': 'NoSchedule'}
expect:
  rules: [{verdict: mark}, {verdict: mark}]
---
name: a set that fails hides no other, and fails only if its answer turns on the error
event: {isFatal: true}
settings:
  ruleSets:
    - name: broken
      match:
        all:
          - &fatal {kind: HealthEvent, expression: event.isFatal}
          - &broken {kind: HealthEvent, expression: "'79' in event.errorCode"}
    - name: settled against
      match: {all: [*broken, {kind: Node, expression: "false"}]}
    - name: settled for
      match: {all: [*broken], any: [*broken, *fatal]}
      cordon: {shouldCordon: true}
expect:
  verdict: failed
  rules:
    - {rule: broken, verdict: failed, messageContains: "match.all[1]: the expression failed"}
    - {rule: settled for, verdict: drain}
