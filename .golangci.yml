version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      locale: UK
      ignore-rules: # Names in our flags, in data sets, and of Mosquitto, and in the APIs of gonum, pgx and the standard library.
        - color
        - factorize
        - leukemia
        - mosquitto
        - neighbors
        - sanitize
    staticcheck:
      dot-import-whitelist:
        - github.com/mmcloughlin/avo/build
        - github.com/mmcloughlin/avo/operand
        - github.com/mmcloughlin/avo/reg
  exclusions:
    rules:
      # A Close whose error matters, as after writing, is called directly and checked.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      # avo is designed for dot imports, so that generators read like assembly.
      - linters: [revive]
        path: internal/compute/vec/gen/
        text: dot-imports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
