package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// files are the values of -f.
type files []string

func addFiles(cmd *cobra.Command) *files {
	var f files
	cmd.Flags().StringArrayVarP((*[]string)(&f), "filename", "f", nil, "a YAML or JSON `FILE`, a folder of them, or - for stdin; repeatable")
	cmd.Args = func(*cobra.Command, []string) error {
		if len(f) == 0 {
			return errors.New("give the objects with -f FILE")
		}
		return nil
	}
	return &f
}

// read returns the objects in the files, and in more, which is what a shell makes of -f *.yaml.
func (f files) read(stdin io.Reader, more []string) ([]*unstructured.Unstructured, error) {
	paths, err := expandFolders(slices.Concat(f, more))
	if err != nil {
		return nil, usageError{fmt.Errorf("-f: %w", err)}
	}
	var objects []*unstructured.Unstructured
	for _, path := range paths {
		found, err := readObjects(stdin, path)
		if err != nil {
			return nil, usageError{err}
		}
		objects = append(objects, found...)
	}
	if len(objects) == 0 {
		return nil, usageError{fmt.Errorf("-f: there is no object in %s", strings.Join(f, ", "))}
	}
	return objects, nil
}

func readObjects(stdin io.Reader, path string) ([]*unstructured.Unstructured, error) {
	var data []byte
	var err error
	if path == "-" {
		path = "stdin"
		data, err = io.ReadAll(stdin)
	} else {
		data, err = os.ReadFile(filepath.Clean(path))
	}
	if err != nil {
		return nil, fmt.Errorf("-f: %w", err)
	}
	objects, err := schema.ReadObjects(path, data)
	for _, obj := range objects {
		if obj.GetName() == "" {
			return nil, fmt.Errorf("%s: a %s has no metadata.name", path, obj.GetKind())
		}
	}
	return objects, err
}

// expandFolders replaces each folder with the files that kubectl would read of it.
func expandFolders(paths []string) ([]string, error) {
	var expanded []string
	for _, path := range paths {
		if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
			expanded = append(expanded, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			extension := filepath.Ext(entry.Name())
			if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, extension) && entry.Name() != "kustomization"+extension {
				expanded = append(expanded, filepath.Join(path, entry.Name()))
			}
		}
	}
	return expanded, nil
}
