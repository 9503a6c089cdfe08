package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/internal/style"
	"knockon.dev/knockon/internal/why"
	"knockon.dev/knockon/schema"
)

func whyCommand() *cobra.Command {
	var target why.Target
	var all bool
	cmd := &cobra.Command{
		Use:     "why KIND/NAME",
		Short:   "Show what an object depends on and what depends on it",
		Long:    "Show what an object depends on and what depends on it, each with its state, problems first. Nothing is written.\n" + installedHelp,
		Example: "  knockon why projectquota/small\n  knockon why secret/tls -n shop --restarts -o mermaid",
		Args: func(_ *cobra.Command, args []string) (err error) {
			target.Kind, target.Name, err = parseTarget(args)
			return err
		},
	}
	output := addOutput(cmd, "text", "json", "mermaid")
	cmd.Flags().StringVarP(&target.Namespace, "namespace", "n", "", "the object's `NAMESPACE` (default: that of the kubeconfig context)")
	cmd.Flags().BoolVar(&all, "all", false, "fold nothing")

	return withInstalledConfig(cmd, func(cmd *cobra.Command, _ []string, c *config) error {
		clients, err := c.connect()
		if err != nil {
			return err
		}
		if target.Namespace == "" {
			if target.Namespace, _, err = c.kubeconfig().Namespace(); err != nil {
				return usageError{fmt.Errorf("reading the kubeconfig: %w", err)}
			}
		}
		// A restart that is due is to show as such, not wait for its turn.
		c.restart.Delay, c.restart.MaxRollouts = 0, 0
		tree, warnings, err := why.Explain(cmd.Context(), c.newEngine(clients, nil, metrics.New()), c.actions, target)
		for _, warning := range warnings {
			cmd.PrintErrln("Warning:", style.Line(warning))
		}
		if err != nil {
			return err
		}

		out := cmd.OutOrStdout()
		if output.name == "json" {
			return writeJSON(out, tree)
		}
		if !all {
			tree = tree.Folded()
		}
		if output.name == "mermaid" {
			_, err = io.WriteString(out, tree.Mermaid())
		} else {
			_, err = io.WriteString(out, tree.Text(painterFor(out)))
		}
		return err
	})
}

// parseTarget reads KIND/NAME or, as kubectl also does, KIND NAME. A kind may have slashes of its own.
func parseTarget(args []string) (schema.KindRef, string, error) {
	text := strings.Join(args, "/")
	slash := strings.LastIndex(text, "/")
	if len(args) > 2 || slash < 0 || slash == len(text)-1 {
		return schema.KindRef{}, "", errors.New("give one object as KIND/NAME, such as projectquota/small")
	}
	kind, err := schema.ParseKind(text[:slash])
	return kind, text[slash+1:], err
}
