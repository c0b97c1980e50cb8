package main

import "github.com/spf13/cobra"

func newDemoCommand() *cobra.Command {
	return &cobra.Command{Use: "demo", Short: "Show a herd of callers meeting a rate limit, without bide and with it"}
}
