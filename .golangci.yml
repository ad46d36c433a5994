version: "2"

run:
  build-tags: [realsystem]

linters:
  default: standard
  settings:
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
      - path: _test\.go
        linters: [errcheck]
        source: '^\s*defer '

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
