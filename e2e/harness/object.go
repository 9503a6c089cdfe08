package harness

import (
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"
)

// Object is any Kubernetes object, with short ways to read it.
type Object struct{ *unstructured.Unstructured }

// Parse reads the objects in a stream of YAML documents.
func Parse(text string) ([]Object, error) {
	var objects []Object
	decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(dedent(text)))
	for n := 1; ; n++ {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(document.Raw) > 0 {
			object := Object{&unstructured.Unstructured{}}
			err = object.UnmarshalJSON(document.Raw)
			objects = append(objects, object)
		}
		if err != nil {
			return nil, fmt.Errorf("YAML document %d: %w", n, err)
		}
	}
}

// dedent removes the tabs that begin each line, where YAML allows none.
func dedent(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimLeft(line, "\t"))
	}
	return out.String()
}

// Key returns "namespace/name", or the name alone if there is no namespace.
func (o Object) Key() string { return strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/") }

// kind returns the object's kind in a form that names one group and version.
func (o Object) kind() string {
	gvk := o.GroupVersionKind()
	return gvk.Kind + "." + gvk.Version + "." + gvk.Group
}

// Field returns what "kubectl get -o jsonpath" prints for the path: nothing if it is
// missing, JSON for a map or list, and spaces between several values.
func (o Object) Field(path string) string { return strings.Join(o.Fields(path), " ") }

// Fields returns each value at a path such as "users[*]". It panics if the path is malformed.
func (o Object) Fields(path string) []string {
	query := jsonpath.New(path).AllowMissingKeys(true)
	if err := query.Parse("{." + strings.TrimPrefix(path, ".") + "}"); err != nil {
		panic(fmt.Sprintf("bad path %q: %v", path, err))
	}
	results, err := query.FindResults(o.Object)
	if err != nil {
		return nil // an index past the end, or into a null
	}
	var values []string
	for _, result := range results {
		for i := range result {
			var text strings.Builder
			if result[i].Interface() != nil && query.PrintResults(&text, result[i:i+1]) == nil {
				values = append(values, text.String())
			}
		}
	}
	return values
}

// Label returns the value of a label, or "".
func (o Object) Label(key string) string { return o.GetLabels()[key] }

// Annotation returns the value of an annotation, or "".
func (o Object) Annotation(key string) string { return o.GetAnnotations()[key] }

// Condition returns the status condition of that type, or the zero value.
func (o Object) Condition(conditionType string) metav1.Condition {
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, entry := range conditions {
		var condition metav1.Condition
		if fields, ok := entry.(map[string]any); ok && fields["type"] == conditionType &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &condition) == nil {
			return condition
		}
	}
	return metav1.Condition{}
}

// CheckCondition returns an error unless the condition has this status and reason, and
// describes the current generation. An empty reason matches any. Kinds whose conditions
// carry no generation are judged by status.observedGeneration, if they have that.
func (o Object) CheckCondition(conditionType, status, reason string) error {
	got := o.Condition(conditionType)
	observed := got.ObservedGeneration
	if observed == 0 {
		observed, _, _ = unstructured.NestedInt64(o.Object, "status", "observedGeneration")
	}
	current := observed == 0 || observed == o.GetGeneration()
	if current && string(got.Status) == status && (reason == "" || got.Reason == reason) {
		return nil
	}
	if got.Type == "" {
		return fmt.Errorf("%s %s has no condition %s", o.GetKind(), o.Key(), conditionType)
	}
	return fmt.Errorf("%s %s: want %s=%s %s at generation %d, got %s %s at generation %d: %s", o.GetKind(), o.Key(),
		conditionType, status, reason, o.GetGeneration(), got.Status, got.Reason, observed, got.Message)
}

// String returns the object as YAML, without its managed fields.
func (o Object) String() string {
	if o.Unstructured == nil {
		return "<none>"
	}
	short := o.DeepCopy()
	short.SetManagedFields(nil)
	text, err := yaml.Marshal(short.Object)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
