defaults:
  limits: {timeout: 5m}
  grants:
    http:
      - {name: api, url: "https://api.invalid/v1", bearerSecret: {name: absent, key: token}}
      - {name: vault, url: "https://vault.invalid", redact: [password]}
    files: [{name: data, path: mounts/data}]
  http:
    - {endpoint: vault, json: {password: hunter2, user: a}}
    - {endpoint: api, path: /a, query: {page: "2"}, text: second}
    - {endpoint: api, method: post, path: /a, bodyContains: urgent, status: 201, text: rushed}
    - {endpoint: api, method: POST, path: /a, status: 202, headers: {Retry-After: "5"}}
    - {endpoint: api, method: GET, path: /a, json: [1]}
    - {endpoint: api, path: /down, error: notSent}
    - {endpoint: api, path: /lost, error: noReply}
---
name: JSON, with no Secret read
settings: {act: http, http: {path: a, query: [[page, "1"]]}}
expect: {verdict: pass, messageContains: ['"status":200', '"body":"[1]"', application/json]}
---
name: chosen by query
settings: {act: http, http: {path: /a, query: [[size, "9"], [page, "2"]]}}
expect: {verdict: pass, messageContains: '"body":"second"'}
---
name: chosen by body
settings: {act: http, http: {path: /a, body: very urgent}}
expect: {verdict: pass, messageContains: ['"status":201', rushed]}
---
name: chosen by method
settings: {act: http, http: {path: /a, body: whenever}}
expect: {verdict: pass, messageContains: ['"status":202', '"retry-after":"5"']}
---
name: not sent
settings: {act: http, http: {path: /down}}
expect: {verdict: pass, messageContains: NotSent}
---
name: no reply
settings: {act: http, http: {path: /lost}}
expect: {verdict: pass, messageContains: NoReply}
---
name: redacted
settings: {act: http, http: {endpoint: vault}}
expect: {verdict: pass, messageContains: '\"password\":\"\"'}
---
name: a path still may not leave its endpoint
settings: {act: http, http: {endpoint: vault, path: ../a}}
expect: {verdict: error, fault: denied}
---
name: a file
settings: {act: read-file, files: {path: racks/7}}
files: {mounts/data/racks/7: warm, racks/7: elsewhere}
expect: {verdict: pass, message: warm}
---
name: a granted directory exists, and keeps nothing of another case
settings: {act: list-files}
expect: {verdict: pass, message: ""}
