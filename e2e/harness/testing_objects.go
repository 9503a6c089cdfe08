package harness

import (
	"fmt"
	"os"
)

// Apply applies a YAML stream as [Client.ApplyObject] does. What did not exist before is
// deleted when the test ends.
func (h *T) Apply(text string) {
	h.tb.Helper()
	h.Must(h.TryApply(text))
}

// Applyf is Apply with formatting.
func (h *T) Applyf(format string, args ...any) {
	h.tb.Helper()
	h.Apply(fmt.Sprintf(format, args...))
}

// ApplyFile is Apply for a file.
func (h *T) ApplyFile(path string) {
	h.tb.Helper()
	text, err := os.ReadFile(path)
	h.Must(err)
	h.Apply(string(text))
}

// TryApply is Apply for objects that the server may refuse.
func (h *T) TryApply(text string) error {
	return h.write(text, func(object Object) error {
		_, err := h.Cluster.Get(h.ctx, object.kind(), object.Key())
		isNew := err != nil && ignoreNotFound(err) == nil
		applied, err := h.Cluster.ApplyObject(h.ctx, object)
		if err == nil && isNew {
			h.own(applied)
		}
		return err
	})
}

// Create is Apply with plain create requests, as older tools send them.
func (h *T) Create(text string) {
	h.tb.Helper()
	h.Must(h.write(text, func(object Object) error {
		created, err := h.Cluster.Create(h.ctx, object)
		if err == nil {
			h.own(created)
		}
		return err
	}))
}

// Createf is Create with formatting.
func (h *T) Createf(format string, args ...any) {
	h.tb.Helper()
	h.Create(fmt.Sprintf(format, args...))
}

// DeleteAtEnd has the cleanup delete an existing object that was made in another way, as by kubectl.
func (h *T) DeleteAtEnd(kind, key string) {
	h.tb.Helper()
	h.own(h.Get(kind, key))
}

func (h *T) write(text string, send func(Object) error) error {
	objects, err := Parse(text)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := h.Cluster.outwaitDeletion(h.ctx, object); err != nil {
			return err
		}
		if err := send(object); err != nil {
			return err
		}
	}
	return nil
}

func (h *T) own(object Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.created = append(h.created, object)
}

// Namespace creates a namespace with a unique name, and returns that once Pods can be made in it.
func (h *T) Namespace(prefix string) string {
	h.tb.Helper()
	name := h.Name(prefix)
	h.Create(namespaceYAML(name))
	h.WaitExists("ServiceAccount", name+"/default")
	return name
}

// InstallOpenShiftGroups installs [OpenShiftGroupCRD] until the test ends. Other CRDs go through Apply.
func (h *T) InstallOpenShiftGroups() {
	h.tb.Helper()
	h.Apply(OpenShiftGroupCRD)
}

// RemoveCRD is [Client.RemoveCRD].
func (h *T) RemoveCRD(name string) {
	h.tb.Helper()
	h.Must(h.Cluster.RemoveCRD(h.ctx, name))
}

// Get returns an object that must exist.
func (h *T) Get(kind, key string) Object {
	h.tb.Helper()
	object, err := h.TryGet(kind, key)
	h.Must(err)
	return object
}

// TryGet is Get for use inside [T.Eventually].
func (h *T) TryGet(kind, key string) (Object, error) { return h.Cluster.Get(h.ctx, kind, key) }

// Exists reports whether an object exists. Its kind must.
func (h *T) Exists(kind, key string) bool {
	h.tb.Helper()
	_, err := h.TryGet(kind, key)
	if isNotServed(err) || ignoreNotFound(err) != nil {
		h.tb.Fatal(err)
	}
	return err == nil
}

// List is [Client.List].
func (h *T) List(kind, namespace string, selectors ...string) []Object {
	h.tb.Helper()
	objects, err := h.Cluster.List(h.ctx, kind, namespace, selectors...)
	h.Must(err)
	return objects
}

// Patch is [Client.Patch].
func (h *T) Patch(kind, key, patch string) Object {
	h.tb.Helper()
	object, err := h.Cluster.Patch(h.ctx, kind, key, patch)
	h.Must(err)
	return object
}

// Patchf is Patch with formatting.
func (h *T) Patchf(kind, key, format string, args ...any) Object {
	h.tb.Helper()
	return h.Patch(kind, key, fmt.Sprintf(format, args...))
}

// PatchStatus patches the status subresource, with a patch such as "status: {phase: Ready}".
func (h *T) PatchStatus(kind, key, patch string) Object {
	h.tb.Helper()
	object, err := h.Cluster.Patch(h.ctx, kind, key, patch, "status")
	h.Must(err)
	return object
}

// Delete deletes an object that must exist, and does not wait.
func (h *T) Delete(kind, key string) {
	h.tb.Helper()
	h.Must(h.Cluster.Delete(h.ctx, kind, key))
}

// Events is [Client.Events].
func (h *T) Events(kind, key string) []Event {
	h.tb.Helper()
	events, err := h.Cluster.Events(h.ctx, kind, key)
	h.Must(err)
	return events
}

// MarkPodsReady is [Client.MarkPodsReady].
func (h *T) MarkPodsReady(namespace string, selectors ...string) int {
	h.tb.Helper()
	marked, err := h.Cluster.MarkPodsReady(h.ctx, namespace, selectors...)
	h.Must(err)
	return marked
}

// RunKubelet is [Client.RunKubelet], until the test ends at the latest.
func (h *T) RunKubelet(namespace string, selectors ...string) (stop func()) {
	stop = h.Cluster.RunKubelet(h.ctx, namespace, selectors...)
	h.tb.Cleanup(stop)
	return stop
}
