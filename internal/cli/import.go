package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/internal/importer"
)

func importCommand() *cobra.Command {
	var options importer.Options
	cmd := &cobra.Command{
		Use:   "import (NAMESPACE... | -l SELECTOR)",
		Short: "Print definitions and quotas for existing namespaces",
		Long:  "Print definitions and quotas that keep the limits, access, labels and annotations of existing namespaces as they are.\nWhat cannot be expressed is listed on stderr and left alone. Nothing is written.\n" + installedHelp,
		Example: "  knockon import -l team > projects.yaml\n" +
			"  knockon import -l team --adopt-commands | sh",
		Args: func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) == (options.Selector == "") {
				return errors.New("give either namespaces or -l SELECTOR")
			}
			if _, err := labels.Parse(options.Selector); err != nil {
				return fmt.Errorf("-l: %w", err)
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&options.Selector, "selector", "l", "", "choose namespaces by label `SELECTOR`")
	cmd.Flags().BoolVar(&options.AdoptCommands, "adopt-commands", false, "print the kubectl annotate lines that hand the namespaces over")

	return withInstalledConfig(cmd, func(cmd *cobra.Command, args []string, c *config) error {
		if len(c.ownCRDs()) < 2 && !options.AdoptCommands {
			cmd.PrintErrln("Warning: the output is in Knockon's own kinds, whatever --definition-gvk and --quota-gvk say")
		}
		clients, err := c.connect()
		if err != nil {
			return err
		}
		options.Namespaces, options.Roles, options.Protected = args, c.project.Roles, c.project.Protects
		return importer.Run(cmd.Context(), clients.Dynamic, options, cmd.OutOrStdout(), cmd.ErrOrStderr())
	})
}
