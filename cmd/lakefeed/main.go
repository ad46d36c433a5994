// Command lakefeed mirrors Kafka change streams, exactly once, into lake tables.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"lakefeed/batch/script"
	"lakefeed/configs"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// A second signal ends the process at once, which loses nothing either.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := group("lakefeed", "Mirror Kafka change streams, exactly once, into lake tables",
		demoCommand(), streamCommand(), batchCommand(), checkCommand(), tableCommand(), offsetsCommand(), deadLettersCommand(), maintainCommand(), verifyCommand())
	root.AddCommand(schemaCommand(), versionCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.RunE == nil && cmd.HasSubCommands() {
			cmd.RunE = wantCommand
		}
		addExamples(cmd)
		addCompletions(cmd)
	})
	return root
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, below := range cmd.Commands() {
		eachCommand(below, visit)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand(stdout, stderr)
	root.SetArgs(args)
	// Whatever cobra refuses before a command starts is bad usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "lakefeed: %v\n", err)
	if _, badConfig := errors.AsType[*configs.Error](err); badConfig {
		return exitUsage
	}
	if _, badJob := errors.AsType[*script.Error](err); badJob {
		return exitUsage
	}
	if _, badUsage := errors.AsType[usageError](err); badUsage || !started {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	cmd.AddCommand(commands...)
	return cmd
}

func wantCommand(cmd *cobra.Command, _ []string) error {
	return errors.Join(cmd.Usage(), usagef("name a command"))
}
