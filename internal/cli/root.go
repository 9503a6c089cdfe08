// Package cli is the command line: flags, wiring and output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release.
var version string

// A failure is an error of the work itself. Any other is the user's flags or config.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// A usageError is a mistake in the flags or config that shows only once the work has begun.
type usageError struct{ error }

// Main runs a command and returns its exit status: 0, 1 for a failure, 2 for bad flags or config.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "knockon",
		Short:         "When this object changes, those others must follow",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl knockon"}
	}
	root.AddCommand(runCommand(), manifestsCommand(), planCommand(), whyCommand(), importCommand(), renderCommand(), versionCommand())
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "Error:", err)
	_, failed := errors.AsType[failure](err)
	if _, mistaken := errors.AsType[usageError](err); failed && !mistaken {
		return 1
	}
	return 2
}

// withConfig gives cmd the operator's flags, and runs work once they have been checked.
func withConfig(cmd *cobra.Command, work func(cmd *cobra.Command, args []string, c *config) error) *cobra.Command {
	f := addFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := f.check(cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if err := work(cmd, args, c); err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "knockon %s (%s, %s/%s)\n", currentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
