version: "2"
run:
  build-tags:
    - long
    - simulate
linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - gocognit
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
  exclusions:
    presets:
      - std-error-handling
