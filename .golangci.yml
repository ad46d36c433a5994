version: "2"

run:
  build-tags: [realsystem]

linters:
  default: standard
  enable: [lll]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    errcheck:
      exclude-functions:
        # A failed write to the terminal has nowhere to be reported.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*go.uber.org/zap.Logger).Sync
        # Closing what was only read loses nothing.
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
  exclusions:
    rules:
      # A struct tag cannot be broken.
      - path: ^configs/
        linters: [lll]
        source: '`yaml:'
      - path: _test\.go
        linters: [errcheck]
        source: '^\s*defer '

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
