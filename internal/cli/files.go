package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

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
