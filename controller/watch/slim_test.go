package watch

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyBodiesHoldASecretsValues(t *testing.T) {
	secret := func(value string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "db", "annotations": map[string]any{lastApplied: "copy of " + value}},
			"data":     map[string]any{"password": value},
		}}
	}
	held := func(slim func(*unstructured.Unstructured), value string) string {
		obj := secret(value)
		slim(obj)
		return fmt.Sprint(obj.Object)
	}
	for _, content := range []Content{Metadata, Bodies, Digests} {
		if got := held(Spec{Content: content}.slim, "canary"); strings.Contains(got, "canary") {
			t.Errorf("the informer's cache holds %s", got)
		}
	}
	digests := Spec{Content: Digests}.slimBody
	if got := held(digests, "canary"); strings.Contains(got, "canary") || got == held(digests, "other") {
		t.Errorf("want a digest that follows the value, got %s", got)
	}
	if got := held(Spec{Content: Bodies}.slimBody, "canary"); strings.Count(got, "canary") != 1 {
		t.Errorf("want the value and no copy of it, got %s", got)
	}
}
