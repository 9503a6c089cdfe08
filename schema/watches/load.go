package watches

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"knockon.dev/knockon/schema/internal/yamldoc"
)

// maxFileBytes limits the watches file and each template file.
const maxFileBytes = 4 << 20

// File is a watches file with its templates, checked and compiled.
type File struct {
	Entries []*Entry
	Notes   []string          // about Ansible keys that have no effect
	Sources map[string][]byte // every file that was read, by cleaned absolute path
}

// Load reads a watches file. An error names the file, the line and the cause of the first mistake.
func Load(path string) (*File, error) {
	return LoadWith(path, TemplatesKey, StatusKey, TouchKey, RestartKey)
}

// LoadWith is Load for a given set of actions, whose keys are read in this order.
func LoadWith(path string, keys ...Key) (*File, error) {
	f := &File{Sources: map[string][]byte{}}
	data, err := f.read(path)
	if err != nil {
		return nil, err
	}
	docs, err := yamldoc.Parse(path, data)
	if err != nil {
		return nil, err
	}
	for _, doc := range docs {
		if doc.Kind != yamldoc.List {
			return nil, doc.Errorf(`a watches file is a list of entries, not %s; start each with "- "`, doc.Describe())
		}
		for _, n := range doc.Items {
			entry, err := f.loadEntry(n, keys)
			if err != nil {
				return nil, err
			}
			if err := f.checkVersion(entry); err != nil {
				return nil, err
			}
			f.Entries = append(f.Entries, entry)
		}
	}
	return f, nil
}

// TemplatePaths returns the paths that a watches file gives under templates, as they are
// written. It opens no file, and leaves mistakes for Load to report.
func TemplatePaths(data []byte) (paths []string) {
	docs, _ := yamldoc.Parse("", data)
	for _, doc := range docs {
		for _, entry := range doc.Items {
			for _, n := range listAt(entry, "templates") {
				if path, err := textOf(n, "a path in templates"); err == nil {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// checkVersion refuses a second version of a kind with templates: one pass renders all of an owner's children.
func (f *File) checkVersion(e *Entry) error {
	for _, earlier := range f.Entries {
		if e.Renders && earlier.Renders && e.Kind.SameKind(earlier.Kind) && e.Kind.Version != earlier.Kind.Version {
			return fmt.Errorf("%s: entries with templates for one kind must give the same version, but this is %s and %s is %s",
				e.Origin, e.Kind, earlier.Origin, earlier.Kind)
		}
	}
	return nil
}

func (f *File) read(path string) ([]byte, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if data, ok := f.Sources[absolute]; ok {
		return data, nil
	}
	file, err := os.Open(absolute)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fileError(path, err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s:1: the file is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	f.Sources[absolute] = data
	return data, nil
}

// fileError names the file as the user did, without the system call.
func fileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// readTemplates returns the documents of the file or folder that n names.
func (f *File) readTemplates(n *yamldoc.Node) ([]*yamldoc.Node, error) {
	path, err := textOf(n, "a path in templates")
	if err != nil {
		return nil, err
	}
	if path == "" {
		return nil, n.Errorf("a path in templates is empty")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(n.File), path)
	}
	files, err := templateFiles(path)
	if err != nil {
		return nil, n.Errorf("templates: %w", err)
	}
	var all []*yamldoc.Node
	for _, file := range files {
		data, err := f.read(file)
		if err != nil {
			return nil, n.Errorf("templates: %w", err)
		}
		docs, err := yamldoc.Parse(file, data)
		if err != nil {
			return nil, err
		}
		all = append(all, docs...)
	}
	return all, nil
}

// templateFiles follows links and skips dot-names, because a folder may be a mounted ConfigMap.
func templateFiles(path string) ([]string, error) {
	if !isFolder(path) {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	var files []string
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		isTemplate := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
		if isTemplate && !strings.HasPrefix(entry.Name(), ".") && !isFolder(file) {
			files = append(files, file)
		}
	}
	// A wrong folder would otherwise prune every child.
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no .yaml, .yml or .json file; write templates: [] to have no children", path)
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
