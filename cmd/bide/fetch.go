package main

import "github.com/spf13/cobra"

func newFetchCommand() *cobra.Command {
	return &cobra.Command{Use: "fetch [flags] URL...", Short: "Fetch URLs, waiting as long as the server asks"}
}
