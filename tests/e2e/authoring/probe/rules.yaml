name: an event arrives in the language's own types, and every wish goes back
event:
  checkName: echo
  recommendedAction: RESTART_VM
  errorCode: ["79"]
  entitiesImpacted: [{entityType: GPU, entityValue: "3"}]
  metadata: {a: b}
  generatedTimestamp: 1970-01-01T00:01:00.25Z
  drainOverrides: {skip: true}
expect:
  rules:
    - {rule: echo, verdict: failed, message: '[true,["79"],"3","b",60250,true,null]'}
    - {rule: all, verdict: cordon, priority: -7, labels: {example.com/a: b}, tests: [burn]}
---
name: a forgotten return is an error, and not a node left in service
event: {checkName: nothing}
expect: {verdict: error, messageContains: "`judge` must return"}
---
name: one name in place of a list is not read letter by letter
event: {checkName: one-test}
expect: {verdict: error, messageContains: "`tests` must be a list"}
