package manifests

import (
	"fmt"
	"path/filepath"
	"strings"

	"knockon.dev/knockon/schema/watches"
)

// configRoot returns the deepest folder that the files can move with, so that
// each path in the watches file still leads to them.
func configRoot(watchesFile string, content []byte, files []string) (string, error) {
	root := filepath.Dir(watchesFile)
	include := func(path string) {
		for !contains(root, path) && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
	}
	for _, file := range files {
		include(file)
	}
	for _, path := range watches.TemplatePaths(content) {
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
