package manifests

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	configMountPath = "/etc/knockon"
	// The kubelet keeps links and hidden folders of its own at the top of a
	// volume. One level down, there are only our files.
	configFolder = "config"

	maxConfigMapBytes = 1 << 20
	// An object's annotations may take 256 KiB; the rest is for its metadata.
	maxLastAppliedBytes = 255 << 10
	// A key may have 253 characters; the rest is for telling equal keys apart.
	maxKeyLength = 240
)

// configMap is the watches file and all that it reads, ready to be mounted.
type configMap struct {
	Data, BinaryData map[string]string
	Items            []configItem
	MountPath        string
	WatchesFile      string // as the pod sees it
	Digest           string // changes with any file's name or content

	NeedsServerSideApply bool
}

// configItem puts the content of a key at a path in the volume.
type configItem struct{ Key, Path string }

// packConfig lays the files out as they lie below their root, so relative paths
// between them hold and the place of the checkout leaves no trace.
func packConfig(watchesFile string, files map[string][]byte) (*configMap, error) {
	if watchesFile == "" {
		return nil, nil
	}
	if _, ok := files[watchesFile]; !ok {
		return nil, fmt.Errorf("the config files do not include the watches file %s", watchesFile)
	}
	names := slices.Sorted(maps.Keys(files))
	if err := checkConfigSize(names, files); err != nil {
		return nil, err
	}
	root, err := configRoot(watchesFile, files[watchesFile], names)
	if err != nil {
		return nil, err
	}

	c := &configMap{Data: map[string]string{}, BinaryData: map[string]string{}, MountPath: configMountPath}
	digest := sha256.New()
	for _, name := range names {
		relative, err := filepath.Rel(root, name)
		if err != nil || !filepath.IsAbs(name) || !utf8.ValidString(relative) {
			return nil, fmt.Errorf("config file %q needs an absolute path in UTF-8, on the same volume as the others", name)
		}
		item := configItem{Key: c.newKey(relative), Path: path.Join(configFolder, filepath.ToSlash(relative))}
		c.Items = append(c.Items, item)
		if name == watchesFile {
			c.WatchesFile = path.Join(configMountPath, item.Path)
		}

		content := files[name]
		if utf8.Valid(content) {
			c.Data[item.Key] = string(content)
		} else {
			c.BinaryData[item.Key] = base64.StdEncoding.EncodeToString(content)
		}
		digest.Write(fmt.Appendf(nil, "%q %d\n%s", item.Path, len(content), content))
	}
	c.Digest = fmt.Sprintf("sha256:%x", digest.Sum(nil))

	lastApplied, err := json.Marshal([]map[string]string{c.Data, c.BinaryData})
	c.NeedsServerSideApply = len(lastApplied) > maxLastAppliedBytes
	return c, err
}

func checkConfigSize(names []string, files map[string][]byte) error {
	total := 0
	for _, content := range files {
		total += len(content)
	}
	if total <= maxConfigMapBytes {
		return nil
	}
	largest := slices.MaxFunc(names, func(a, b string) int { return len(files[a]) - len(files[b]) })
	return fmt.Errorf("the config takes %d bytes, and a ConfigMap holds at most %d; the largest file is %s with %d",
		total, maxConfigMapBytes, largest, len(files[largest]))
}

var notInKey = regexp.MustCompile(`[^-\w.]|^\.`)

// newKey turns a path into a valid ConfigMap key that is not in use yet.
func (c *configMap) newKey(relative string) string {
	base := notInKey.ReplaceAllString(relative, "_")
	base = strings.TrimLeft(base[max(0, len(base)-maxKeyLength):], ".")
	key := base
	for n := 2; slices.ContainsFunc(c.Items, func(item configItem) bool { return item.Key == key }); n++ {
		key = fmt.Sprintf("%s-%d", base, n)
	}
	return key
}
