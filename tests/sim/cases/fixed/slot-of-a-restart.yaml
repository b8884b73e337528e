# The same as with a resume, past the backend's tolerance.
timing: 9580
setup: {storage: Voting, terms: {maxParallel: 3}}
steps:
  - [0, {Request: 3}]
  - [0, {Request: 1}]
  - [5000, {Operate: [1, restart]}]
