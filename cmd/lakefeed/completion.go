package main

import (
	"github.com/spf13/cobra"

	"lakefeed/configs"
)

// addCompletions tells the shell the values of a command's flags. No completion contacts a server.
func addCompletions(cmd *cobra.Command) {
	words := func(choices ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	byFlag := map[string]cobra.CompletionFunc{
		"config":    cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"warehouse": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"pipeline":  completePipeline,
		"format":    words(formatNames()...),
		"log-level": words("debug", "info", "warn", "error"),
		"to":        words("earliest", "latest"),
	}
	for name, complete := range byFlag {
		_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails for a flag that this command lacks
	}
}

// completePipeline offers the names of the pipelines in the file that -c names.
func completePipeline(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	file, _ := cmd.Flags().GetString("config")
	if config, err := configs.Load(file); err == nil {
		for _, pipeline := range config.Pipelines {
			names = append(names, pipeline.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
