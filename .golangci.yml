version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard: # imports point inward; see docs/architecture.md
      rules:
        task:
          list-mode: lax
          files: ["**/internal/task/*.go", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "task imports nothing of delayd's"}]
        rules-and-public:
          list-mode: lax
          files: ["**/internal/queue/**", "**/client/*.go", "**/outbox/*.go", "**/inbox/*.go", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "queue and the public packages import only task, the loop of a worker, and pgsql, which has no driver"}]
          allow:
            - github.com/delayd/delayd/internal/conn/pgsql
            - github.com/delayd/delayd/internal/worker
            - github.com/delayd/delayd/internal/task
            - github.com/delayd/delayd/internal/loop
        conn:
          list-mode: lax
          files: ["**/internal/conn/**", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "conn knows nothing of tasks"}]
          allow:
            - github.com/delayd/delayd/internal/conn
        backends:
          list-mode: lax
          files: ["**/internal/backend/**", "**/internal/wheel/**", "**/internal/zsetqueue/**", "**/internal/dlxqueue/**", "**/internal/dbpoll/**", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "a backend knows the store only as a backend.DueSource"}]
          allow:
            - github.com/delayd/delayd/internal/task
            - github.com/delayd/delayd/internal/loop
            - github.com/delayd/delayd/internal/backend
            - github.com/delayd/delayd/internal/conn
        store-and-target:
          list-mode: lax
          files: ["**/internal/store/**", "**/internal/target/**", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "the store and the targets know nothing of their callers, or of each other"}]
          allow:
            - github.com/delayd/delayd/internal/task
            - github.com/delayd/delayd/internal/loop
            - github.com/delayd/delayd/internal/queue
            - github.com/delayd/delayd/internal/conn
            - github.com/delayd/delayd/internal/store
        engine:
          list-mode: lax
          files: ["**/internal/intake/**", "**/internal/dispatch/**", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "the engine knows no way in, and no particular backend or target"}]
          allow:
            - github.com/delayd/delayd/internal/task
            - github.com/delayd/delayd/internal/loop
            - github.com/delayd/delayd/internal/queue
            - github.com/delayd/delayd/internal/store
            - github.com/delayd/delayd/internal/backend$
            - github.com/delayd/delayd/internal/dispatch/flow
            - github.com/delayd/delayd/internal/observe
        callers:
          list-mode: lax
          files: ["**/internal/api/**", "**/internal/relay/**", "**/internal/upkeep/**", "**/internal/observe/**", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "only server puts dispatch and the backends together"}]
          allow:
            - github.com/delayd/delayd/internal/task
            - github.com/delayd/delayd/internal/loop
            - github.com/delayd/delayd/internal/queue
            - github.com/delayd/delayd/internal/store
            - github.com/delayd/delayd/internal/conn
            - github.com/delayd/delayd/internal/intake
            - github.com/delayd/delayd/internal/observe
            - github.com/delayd/delayd/internal/upkeep
            - github.com/delayd/delayd/internal/api
            - github.com/delayd/delayd/internal/target
        clients:
          list-mode: lax
          files: ["**/internal/cli/**", "**/internal/console/**", "!$test"]
          deny: [{pkg: github.com/delayd/delayd/internal, desc: "the command line and the console reach a node only by REST"}]
          allow:
            - github.com/delayd/delayd/internal/task
            - github.com/delayd/delayd/internal/loop
            - github.com/delayd/delayd/internal/queue
            - github.com/delayd/delayd/internal/conn
            - github.com/delayd/delayd/internal/api/apijson
            - github.com/delayd/delayd/internal/worker
            - github.com/delayd/delayd/internal/cli
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback # deferred, it fails after every commit
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, os.Remove and printing
    rules:
      # Test helpers close the bodies that they return.
      - path: _test\.go
        linters: [bodyclose]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/delayd/delayd]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
