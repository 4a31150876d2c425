version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gochecknoinits
    - gocritic
    - nilnesserr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: unreachable-code
        - name: var-naming
    # Imports point down the list in ARCHITECTURE.md.
    depguard:
      rules:
        scheduler:
          files: ["**/internal/machine/*.go", "**/internal/graph/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/reins/reins/internal/address
            - github.com/reins/reins/internal/graph
          deny:
            - { pkg: github.com/, desc: the scheduler and the graph are plain data and logic }
            - { pkg: context, desc: the scheduler never waits }
            - { pkg: os, desc: the scheduler does no I/O }
        below-the-engine:
          files: ["**/journal/**", "**/model/**", "**/pii/**", "**/search/**", "**/prompt/**", "**/secret/**", "**/internal/**", "!**/flows/**", "!**/flowfile/**", "!**/pii/presidio/**", "!**/internal/httpcall/**", "!**/internal/counter/**", "!**/internal/memories/**", "!**/internal/live/**", "!**/internal/runview/**", "!**/internal/speech/**", "!**/cli/**", "!**/agent/**", "!**/server/**", "!**/internal/host/**", "!**/internal/settings/**", "!$test"]
          deny:
            - { pkg: github.com/reins/reins$, desc: the engine imports this layer }
            - { pkg: github.com/reins/reins/agent, desc: imports point down }
        the-engine:
          files: ["${base-path}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/reins/reins/journal$
            - github.com/reins/reins/model$
            - github.com/reins/reins/internal/
        agents:
          files: ["${base-path}/agent/**", "!$test"]
          deny:
            - { pkg: github.com/reins/reins/access, desc: imports point down }
            - { pkg: github.com/reins/reins/audit, desc: imports point down }
            - { pkg: github.com/reins/reins/cluster, desc: imports point down }
            - { pkg: github.com/reins/reins/cost, desc: imports point down }
            - { pkg: github.com/reins/reins/design, desc: imports point down }
            - { pkg: github.com/reins/reins/diagram, desc: imports point down }
            - { pkg: github.com/reins/reins/eval, desc: imports point down }
            - { pkg: github.com/reins/reins/reinstest, desc: imports point down }
            - { pkg: github.com/reins/reins/replay, desc: imports point down }
            - { pkg: github.com/reins/reins/retention, desc: imports point down }
            - { pkg: github.com/reins/reins/telemetry, desc: imports point down }
        below-flow-files:
          files: ["$all", "!**/flowfile/**", "!**/flows/**", "!**/cli/**", "!**/internal/host/**", "!**/bench/**", "!$test"]
          deny:
            - { pkg: github.com/reins/reins/flowfile, desc: imports point down }
        below-the-server:
          files: ["$all", "!**/server/**", "!**/cli/**", "!**/examples/**", "!**/internal/host/**", "!**/bench/**", "!$test"]
          deny:
            - { pkg: github.com/reins/reins/server, desc: imports point down }
        below-the-flows:
          files: ["$all", "!**/flows/**", "!**/cli/**", "!**/examples/**", "!**/internal/host/**", "!**/internal/settings/**", "!$test"]
          deny:
            - { pkg: github.com/reins/reins/flows, desc: imports point down }
        the-host:
          files: ["**/internal/host/**", "**/internal/settings/**", "!$test"]
          deny:
            - { pkg: github.com/spf13/, desc: flags belong to cli }
            - { pkg: github.com/reins/reins/flows/release, desc: a built-in flow reaches the host only as a kit }
            - { pkg: github.com/reins/reins/flows/issues, desc: a built-in flow reaches the host only as a kit }
            - { pkg: github.com/reins/reins/flows/support, desc: a built-in flow reaches the host only as a kit }
            - { pkg: github.com/reins/reins/flows/onboarding, desc: a built-in flow reaches the host only as a kit }
        below-the-command-line:
          files: ["$all", "!**/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/reins/reins/cli, desc: imports point down }
        copyable-flows:
          files: ["${base-path}/flows/release/**", "${base-path}/flows/issues/**", "${base-path}/flows/support/**", "${base-path}/flows/onboarding/**"]
          deny:
            - { pkg: github.com/reins/reins/internal, desc: a user must be able to copy this flow }
            - { pkg: github.com/reins/reins/flows/internal, desc: a user must be able to copy this flow }
        flows:
          files: ["**/flows/**"]
          deny:
            - { pkg: github.com/reins/reins/internal/graph, desc: flows use the engine's public API only }
            - { pkg: github.com/reins/reins/internal/machine, desc: flows use the engine's public API only }

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
