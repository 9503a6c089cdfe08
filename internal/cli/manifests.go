package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/manifests"
)

func manifestsCommand() *cobra.Command {
	var crdsOnly, noCRDs bool
	var image string
	cmd := &cobra.Command{
		Use:     "manifests",
		Short:   "Print the YAML that installs the operator with these flags",
		Example: "  knockon manifests --restarts --image registry.example.com/knockon:1 | kubectl apply -f -",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&crdsOnly, "crds-only", false, "print only the CRDs")
	cmd.Flags().BoolVar(&noCRDs, "no-crds", false, "leave the CRDs out")
	cmd.Flags().StringVar(&image, "image", manifests.DefaultImage, "the operator's `IMAGE`")
	cmd.MarkFlagsMutuallyExclusive("crds-only", "no-crds")

	return withConfig(cmd, func(cmd *cobra.Command, _ []string, c *config) error {
		if crdsOnly {
			return manifests.WriteCRDs(cmd.OutOrStdout(), c.ownCRDs()...)
		}
		install := manifests.Install{Name: c.flags.name, Namespace: c.flags.stateNamespace, Image: image, Args: c.runArgs()}
		if c.projects && !noCRDs {
			install.CRDs = c.ownCRDs()
		}
		cluster, err := c.connect() // nil will do, unless the user has pointed at one
		if _, mistaken := errors.AsType[usageError](err); mistaken && (c.flags.kubeconfig != "" || c.flags.context != "") {
			return err
		}
		install.ForeignNamespace = isForeignNamespace(cmd.Context(), cluster, install.Namespace)
		if c.file != nil {
			if install.Config, err = filepath.Abs(c.flags.configPath); err != nil {
				return err
			}
			install.ConfigFiles = c.file.Sources
		}
		warn := func(message string) { cmd.PrintErrln("Warning:", message) }
		if install.Rules, err = c.rules(cmd.Context(), cluster, warn); errors.Is(err, rights.ErrUnknownKind) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		return install.Write(cmd.OutOrStdout())
	})
}

// isForeignNamespace reports whether the state namespace exists, and not through
// our manifests. Printing it would have an uninstall delete it with all it holds.
func isForeignNamespace(ctx context.Context, cluster *watch.Clients, name string) bool {
	if cluster == nil || name == manifests.DefaultNamespace {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	namespace, err := cluster.Metadata.Resource(namespaces).Get(ctx, name, metav1.GetOptions{})
	return err == nil && namespace.Labels["app.kubernetes.io/name"] != "knockon"
}

// ownCRDs names those of our CRDs that no flag has replaced.
func (c *config) ownCRDs() []string {
	var plurals []string
	if c.engine.Definition.SameKind(project.DefinitionKind) {
		plurals = append(plurals, "projectdefinitions")
	}
	if c.project.Quota.SameKind(project.QuotaKind) {
		plurals = append(plurals, "projectquotas")
	}
	return plurals
}

// runArgs returns the flags that were given and that mean something inside the pod.
func (c *config) runArgs() []string {
	local := []string{"kubeconfig", "context", "config", "crds-only", "no-crds", "image", "plural", "prune-kind", "namespaces"}
	var args []string
	c.flags.set.VisitAll(func(f *pflag.Flag) {
		if !f.Changed || slices.Contains(local, f.Name) {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			if values = list.GetSlice(); f.Value.Type() == "stringSlice" {
				values = []string{strings.Join(values, ",")}
			}
		}
		for _, value := range values {
			args = append(args, fmt.Sprintf("--%s=%s", f.Name, value))
		}
	})
	if c.engine.Namespaces != nil { // perhaps from WATCH_NAMESPACE
		args = append(args, "--namespaces="+strings.Join(c.engine.Namespaces, ","))
	}
	return args
}
