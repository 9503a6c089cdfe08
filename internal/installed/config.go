package installed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
)

// CopyFiles writes what the operator's container mounts from ConfigMaps into dir, which stands
// for the container's root. It returns the place of the copy of the container's file wanted.
func (o Operator) CopyFiles(ctx context.Context, client dynamic.Interface, dir, wanted string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()

	// A ConfigMap that cannot be read may be one that the watches file does not need.
	var unread []error
	for _, mount := range o.container.VolumeMounts {
		files, err := o.volumeFiles(ctx, client, mount.Name)
		unread = append(unread, err)
		for name, content := range files {
			below, mounted := strings.CutPrefix(path.Join("/", name)+"/", strings.TrimSuffix(path.Join("/", mount.SubPath), "/")+"/")
			if !mounted {
				continue
			}
			file := path.Join(".", path.Join("/", mount.MountPath, below))
			if err := errors.Join(root.MkdirAll(path.Dir(file), 0o700), root.WriteFile(file, content, 0o600)); err != nil {
				return "", err
			}
		}
	}
	if !path.IsAbs(wanted) {
		wanted = path.Join("/", o.container.WorkingDir, wanted)
	}
	copied := filepath.Join(dir, path.Clean(wanted))
	if _, err := os.Stat(copied); err == nil {
		return copied, nil
	}
	if err := errors.Join(unread...); err != nil {
		return "", err
	}
	return "", fmt.Errorf("%s is in none of the ConfigMaps that it mounts", wanted)
}

// volumeFiles returns a volume's files by path. It has none unless it is a ConfigMap.
func (o Operator) volumeFiles(ctx context.Context, client dynamic.Interface, name string) (map[string][]byte, error) {
	var source *corev1.ConfigMapVolumeSource
	for _, volume := range o.volumes {
		if volume.Name == name {
			source = volume.ConfigMap
		}
	}
	if source == nil {
		return nil, nil
	}
	var configMap corev1.ConfigMap
	obj, err := client.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(o.Namespace).Get(ctx, source.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && source.Optional != nil && *source.Optional {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &configMap); err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", source.Name, err)
	}

	byKey := map[string][]byte{}
	for key, text := range configMap.Data {
		byKey[key] = []byte(text)
	}
	maps.Copy(byKey, configMap.BinaryData)
	if len(source.Items) == 0 {
		return byKey, nil
	}
	byPath := map[string][]byte{}
	for _, item := range source.Items {
		if content, found := byKey[item.Key]; found {
			byPath[item.Path] = content
		}
	}
	return byPath, nil
}
