package main

import (
	"github.com/spf13/cobra"

	"lakefeed/configs"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of the configuration, for editors and linters", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return printJSON(cmd.OutOrStdout(), configs.Schema()) },
	}
}
