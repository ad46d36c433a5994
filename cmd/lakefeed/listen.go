package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"lakefeed/batch"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/console"
	"lakefeed/internal/daemon"
)

// serverFlags holds the flags of the HTTP server, which serves the console, the metrics and the health routes.
type serverFlags struct {
	address   string   // --listen
	tokenFile string   // --token-file
	hosts     []string // --allow-host
	jobs      bool     // --allow-jobs
	cmd       *cobra.Command
}

func (l *serverFlags) addFlags(cmd *cobra.Command, defaultAddress string) {
	l.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&l.address, "listen", defaultAddress,
		"serve the console, metrics and health routes at this `ADDR`; a bare port is on loopback")
	flags.StringVar(&l.tokenFile, "token-file", "",
		"read the console's token from this `FILE` (default $"+console.TokenVariable+", else a new one)")
	flags.StringSliceVar(&l.hosts, "allow-host", nil,
		"a host `NAME` by which the console is reached, beside localhost; may be repeated")
	flags.BoolVar(&l.jobs, "allow-jobs", false,
		"let the console browse the datasources and run jobs on them; needs a token")
}

// refuseServerFlags fails if a flag of the HTTP server was given. It is for a command line that starts no server.
// needed is the flag that would start one, which the error names.
func refuseServerFlags(cmd *cobra.Command, needed string) error {
	for _, name := range []string{"listen", "token-file", "allow-host", "allow-jobs"} {
		if cmd.Flags().Changed(name) && "--"+name != needed {
			return usagef("--%s needs %s", name, needed)
		}
	}
	return nil
}

// token returns the console's token from --token-file or the environment, or "" if there is none.
func (l *serverFlags) token() (string, error) {
	if l.tokenFile == "" {
		return strings.TrimSpace(os.Getenv(console.TokenVariable)), nil
	}
	text, err := os.ReadFile(l.tokenFile)
	if err != nil {
		return "", usagef("--token-file: %v", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" {
		return "", usagef("--token-file: %s is empty", l.tokenFile)
	}
	return token, nil
}

// serve starts the server. If the server generates a token, the link with it is printed to standard output, so that
// the token stays out of the log and shows at any log level.
func (l *serverFlags) serve(d *daemon.Daemon, token string, log *zap.Logger) (*console.Server, error) {
	server, err := l.start(d, token, log)
	if err == nil && server.Link() != "" {
		fmt.Fprintf(l.cmd.OutOrStdout(), "The console is at %s\n", server.Link())
	}
	return server, err
}

// start starts the server and prints nothing.
func (l *serverFlags) start(d *daemon.Daemon, token string, log *zap.Logger) (*console.Server, error) {
	options := console.Options{Address: l.address, Token: token, Hosts: l.hosts, Report: d.Report, Log: log}
	if l.jobs {
		options.Jobs = &batch.Options{
			OpenStore: func(ctx context.Context, d configs.Datasource) (store.Store, error) {
				return openStore(ctx, d.Address(), d.Store)
			},
			OpenWarehouse: lakeFormats,
		}
	}
	server, err := console.Listen(options)
	if _, badSetup := errors.AsType[*console.SetupError](err); badSetup {
		err = usageError{err}
	}
	return server, err
}
