defaults:
  event: {agent: nic-health-monitor, isFatal: true}
---
name: an extra set comes after the defaults, and may cordon without a drain and ask for tests
settings:
  extraRuleSets:
    - name: mine
      match: {all: [{kind: HealthEvent, expression: event.isFatal}]}
      cordon: {shouldCordon: true}
      drain: {shouldDrain: false}
      validation: {tests: [nccl-loopback]}
expect:
  rules:
    - {rule: NIC health monitor fatal error ruleset, verdict: drain}
    - {rule: mine, verdict: cordon, tests: [nccl-loopback]}
---
name: an extra set replaces its namesake
settings:
  extraRuleSets:
    - name: NIC health monitor fatal error ruleset
      match: {all: [{kind: HealthEvent, expression: event.isFatal}]}
      label: {key: example.com/nic, value: true}
expect:
  rules: [{verdict: mark, labels: {example.com/nic: "true"}}]
---
name: or turns it off
settings:
  extraRuleSets: [{name: NIC health monitor fatal error ruleset, enabled: false}]
expect: {verdict: ignore}
---
name: an empty list leaves no rule set
settings: {ruleSets: []}
expect: {verdict: ignore}
---
name: a misspelt name turns nothing off
settings:
  extraRuleSets: [{name: NIC health monitor fatal ruleset, enabled: false}]
expect:
  verdict: refused
  path: extraRuleSets.0.name
  messageContains: did you mean `NIC health monitor fatal error ruleset`?
---
name: bad CEL is refused with its position
settings:
  ruleSets:
    - {name: a, match: {all: [{kind: Node, expression: "true"}]}}
    - name: b
      match:
        any:
          - {kind: Node, expression: "true"}
          - {kind: HealthEvent, expression: "event.isFatal &&\nevent.agent = 'a'"}
expect:
  verdict: refused
  path: ruleSets.1.match.any.1.expression
  messageContains: not valid CEL at 2:13
---
name: a rule sees only the variable of its kind
settings:
  ruleSets: [{name: a, match: {all: [{kind: Node, expression: event.isFatal}]}}]
expect: {verdict: refused, messageContains: unknown variable `event` at 1:1}
---
name: a field that no event has is refused
settings:
  ruleSets: [{name: a, match: {all: [{kind: HealthEvent, expression: event.errorCodes != null}]}}]
expect: {verdict: refused, messageContains: did you mean `errorCode`?}
---
name: so is a node's status
settings:
  ruleSets: [{name: a, match: {all: [{kind: Node, expression: node.status.phase == ''}]}}]
expect: {verdict: refused, messageContains: "the fields are `metadata`, `spec`"}
---
name: an unknown kind is refused
settings:
  ruleSets: [{name: a, match: {all: [{kind: Pod, expression: "true"}]}}]
expect: {verdict: refused, path: ruleSets.0.match.all.0.kind, messageContains: HealthEvent}
---
name: a misspelt key is refused
settings:
  ruleSets: [{name: a, cordon: {shouldCordn: true}}]
expect: {verdict: refused, path: ruleSets.0.cordon.shouldCordn}
---
name: a set without rules is refused
settings:
  ruleSets: [{name: a, match: {all: []}, cordon: {shouldCordon: true}}]
expect: {verdict: refused, path: ruleSets.0.match}
---
name: a drain needs a cordon
settings:
  ruleSets: [{name: a, match: {all: [{kind: Node, expression: "true"}]}, drain: {shouldDrain: true}}]
expect: {verdict: refused, path: ruleSets.0.drain.shouldDrain}
---
name: an unknown effect is refused
settings:
  ruleSets:
    - {name: a, match: {all: [{kind: Node, expression: "true"}]}, taint: {key: a, effect: noschedule}}
expect: {verdict: refused, path: ruleSets.0.taint.effect, messageContains: "`NoSchedule`?"}
---
name: a test's name is checked
settings:
  ruleSets:
    - {name: a, match: {all: [{kind: Node, expression: "true"}]}, validation: {tests: [a, B c]}}
expect: {verdict: refused, path: ruleSets.0.validation.tests.1}
