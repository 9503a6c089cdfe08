package manifests

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// configRoot returns the deepest folder that the files can move with, so that
// each path in the watches file still leads to them.
func configRoot(watchesFile string, watches []byte, files []string) (string, error) {
	root := filepath.Dir(watchesFile)
	include := func(path string) {
		for !contains(root, path) && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
	}
	for _, file := range files {
		include(file)
	}
	for _, path := range templatePaths(watches) {
		if filepath.IsAbs(path) {
			return "", fmt.Errorf("%s: templates: %s will not exist in the pod; give a path relative to the watches file", watchesFile, path)
		}
		// A path may climb higher than any file lies, and come down again.
		step := filepath.Dir(watchesFile)
		for name := range strings.SplitSeq(filepath.Clean(path), string(filepath.Separator)) {
			step = filepath.Join(step, name)
			include(step)
		}
	}
	return root, nil
}

func contains(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// templatePaths returns the paths of a watches file as they are written. It
// leaves mistakes in the file to the loader, which has read it before.
func templatePaths(watches []byte) (paths []string) {
	decoder := yaml.NewDecoder(bytes.NewReader(watches))
	for {
		var entries []struct{ Templates any }
		if decoder.Decode(&entries) != nil {
			return paths
		}
		for _, entry := range entries {
			values, isList := entry.Templates.([]any)
			if !isList {
				values = []any{entry.Templates}
			}
			for _, value := range values {
				if path, ok := value.(string); ok {
					paths = append(paths, path)
				}
			}
		}
	}
}
