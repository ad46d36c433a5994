package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"lakefeed/internal/daemon"
)

func streamCommand() *cobra.Command {
	var from selection
	var listen serverFlags
	var untilCaughtUp bool
	var level string
	cmd := &cobra.Command{
		Use:   "stream -c FILE",
		Short: "Run the daemon",
		Long: "Mirrors the file's pipelines until SIGTERM or Ctrl-C, which commit what was read and exit with 0.\n" +
			"SIGHUP reloads the file.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			threshold, err := zapcore.ParseLevel(level)
			if err != nil {
				return usagef("--log-level is debug, info, warn or error, not %q", level)
			}
			if err := refuseServerFlags(cmd, "--listen"); err != nil && listen.address == "" {
				return err
			}
			return runStream(cmd, from, listen, untilCaughtUp, newLogger(cmd.ErrOrStderr(), threshold))
		},
	}
	from.addFlags(cmd)
	listen.addFlags(cmd, "")
	cmd.Flags().BoolVar(&untilCaughtUp, "until-caught-up", false,
		"commit up to the end offsets seen at start, then exit")
	cmd.Flags().StringVar(&level, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func runStream(cmd *cobra.Command, from selection, listen serverFlags, untilCaughtUp bool, log *zap.Logger) error {
	reload := make(chan os.Signal, 1)
	if !untilCaughtUp {
		signal.Notify(reload, syscall.SIGHUP)
		defer signal.Stop(reload)
	}
	load := func() (daemon.Plan, error) {
		config, all, err := from.load()
		if err != nil {
			return daemon.Plan{}, err
		}
		budget := daemon.Budget(config, daemon.CgroupLimit(log), log)
		return daemon.Plan{Pipelines: all, Memory: budget, Datasources: config.Datasources}, nil
	}
	plan, err := load()
	if err != nil {
		return err
	}
	d := daemon.New(plan, daemon.Options{
		Connect: connect, Load: load, Reload: reload, Log: log,
		UntilCaughtUp: untilCaughtUp, WatchLag: listen.address != "",
	})
	if listen.address != "" {
		token, err := listen.token()
		if err != nil {
			return err
		}
		server, err := listen.serve(d, token, log)
		if err != nil {
			return err
		}
		defer server.Close()
		log.Info("serving the console", zap.String("url", server.URL()), zap.Bool("jobs", listen.jobs))
	}
	return d.Run(cmd.Context())
}
