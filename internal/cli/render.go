package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/render"
	"knockon.dev/knockon/schema"
)

func renderCommand() *cobra.Command {
	var namespace string
	cmd := &cobra.Command{
		Use:   "render --config FILE -f FILE...",
		Short: "Print the children of the objects in the files, with no cluster",
		Long: "Print what the templates of a watches file make of the objects in the files. No cluster is asked:\n" +
			"the same files supply the dependencies, and a CRD among them tells whether its kind is namespaced.",
		Example: "  knockon render --config watches.yaml -f memcached.yaml -f settings.yaml",
	}
	files := addFiles(cmd)
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the `NAMESPACE` of objects that state none (default: the first of --namespaces, then \"default\")")

	return withConfig(cmd, func(cmd *cobra.Command, args []string, c *config) error {
		entries := slices.Concat(c.templates, c.project.Templates)
		switch {
		case c.file == nil:
			return usageError{errors.New("--config: give the watches file")}
		case len(entries) == 0:
			return usageError{fmt.Errorf("--config: no entry of %s has templates", c.flags.configPath)}
		case namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0:
			return usageError{fmt.Errorf("--namespace: %q is not the name of a namespace", namespace)}
		case namespace == "" && c.engine.Namespaces != nil:
			namespace = c.engine.Namespaces[0]
		}
		objects, err := files.read(cmd.InOrStdin(), args)
		if err != nil {
			return err
		}
		return render.Run(cmd.Context(), objects, render.Options{
			Engine: c.engine, Entries: entries, Namespace: cmp.Or(namespace, "default"),
			ClusterScoped: []schema.KindRef{c.engine.Definition, c.project.Quota, project.GroupKind},
		}, cmd.OutOrStdout(), cmd.ErrOrStderr())
	})
}
