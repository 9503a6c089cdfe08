package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/internal/plan"
	"knockon.dev/knockon/internal/style"
)

func planCommand() *cobra.Command {
	var failOverLimit bool
	cmd := &cobra.Command{
		Use:   "plan -f FILE...",
		Short: "Show what applying these quotas and definitions would change",
		Long: "Show what applying quotas and definitions would change: limits, access and objects, and which projects\n" +
			"already use more than a new limit. Nothing is written.\n" + installedHelp,
		Example: "  knockon plan -f small.yaml\n  knockon plan -f projects/ --fail-over-limit -o json",
	}
	files, output := addFiles(cmd), addOutput(cmd, "text", "json")
	cmd.Flags().BoolVar(&failOverLimit, "fail-over-limit", false, "exit 1 if a project already uses more than a new limit")

	return withInstalledConfig(cmd, func(cmd *cobra.Command, args []string, c *config) error {
		if !c.projects {
			return usageError{errors.New("plan is about projects, which these flags turn off; give --projects")}
		}
		objects, err := files.read(cmd.InOrStdin(), args)
		if err != nil {
			return err
		}
		clients, err := c.connect()
		if err != nil {
			return err
		}
		server, err := c.serverClient()
		if err != nil {
			return err
		}
		// The other reconcilers would only call for more rights.
		c.actions = nil
		planner := plan.Planner{Engine: c.newEngine(clients, nil, metrics.New()), Project: c.project, Clients: clients, Server: server}
		result, err := planner.Plan(cmd.Context(), objects)
		if err != nil {
			return err
		}

		if len(result.Ignored) > 0 {
			cmd.PrintErrln("Warning: left out of the plan, as neither quota nor definition:", style.Line(style.Fold(result.Ignored, 5)))
		}
		if out := cmd.OutOrStdout(); output.name == "json" {
			err = writeJSON(out, result)
		} else {
			_, err = io.WriteString(out, result.Text(painterFor(out)))
		}
		if failOverLimit {
			err = errors.Join(err, result.OverLimit())
		}
		return errors.Join(err, result.Invalid())
	})
}
