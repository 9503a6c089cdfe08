version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        product:
          files: [$all, "!${base-path}/examples/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: the control loop is our own}
        schema:
          files: ["${base-path}/schema/**"]
          list-mode: lax
          allow: [knockon.dev/knockon/schema]
          deny:
            - {pkg: knockon.dev/knockon, desc: schema imports nothing else of ours}
        mapping:
          files: ["${base-path}/mapping/**"]
          list-mode: lax
          allow: [knockon.dev/knockon/mapping, knockon.dev/knockon/schema]
          deny:
            - {pkg: knockon.dev/knockon, desc: mapping imports only schema}
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [knockon.dev/knockon]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
