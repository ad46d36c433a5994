// Command lakefeed mirrors Kafka change streams, exactly once, into lake tables, and runs batch jobs.
//
// This package holds only flags, wiring and terminal output. Each command has a file of its name, with a function such
// as streamCommand that builds it. Start reading at run, which executes a command line and chooses the exit status.
// The files stores.go, catalogs.go and formats.go connect names in the configuration to their implementations.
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
	// After the first signal, restore the default handler. A second signal then ends the process at once, which is as
	// safe as a crash.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := commandGroup("lakefeed", "Mirror Kafka change streams, exactly once, into lake tables",
		demoCommand(), streamCommand(), batchCommand(), checkCommand(), tableCommand(), offsetsCommand(),
		deadLettersCommand(), maintainCommand(), verifyCommand(), schemaCommand(), versionCommand())
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.RunE == nil && cmd.HasSubCommands() {
			cmd.RunE = requireSubcommand
		}
		addExamples(cmd)
		addCompletions(cmd)
	})
	return root
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, subcommand := range cmd.Commands() {
		eachCommand(subcommand, visit)
	}
}

// run executes a command line and returns the exit status.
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

// commandGroup returns a command that only holds subcommands.
func commandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	cmd.AddCommand(commands...)
	return cmd
}

// requireSubcommand is the action of a command that only groups others.
func requireSubcommand(cmd *cobra.Command, _ []string) error {
	return errors.Join(cmd.Usage(), usagef("name a command"))
}
