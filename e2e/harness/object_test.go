package harness

import "testing"

func sampleObject(t *testing.T) Object {
	t.Helper()
	objects, err := Parse(`
		# A document with nothing in it.
		---
		apiVersion: example.com/v1
		kind: Widget
		metadata: {name: w, generation: 2}
		users: null
		spec: {hard: {requests.cpu: "2", pods: 20}, subjects: [{name: a}, {name: b}]}
		status:
		  conditions:
		  - {type: Ready, status: "True", reason: Done, observedGeneration: 2}
		  - {type: Stale, status: "True", reason: Done, observedGeneration: 1}`)
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %v and %v, want one object", objects, err)
	}
	return objects[0]
}

func TestFieldReadsAsKubectlPrints(t *testing.T) {
	object := sampleObject(t)
	for path, want := range map[string]string{
		`spec.hard.requests\.cpu`: "2",
		".spec.hard.pods":         "20",
		"spec.subjects[*].name":   "a b",
		"spec.subjects[0]":        `{"name":"a"}`,
		"spec.subjects[5].name":   "",
		"spec.missing.too":        "",
		"users":                   "",
		"users[*]":                "",
	} {
		if got := object.Field(path); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

func TestAConditionCountsOnlyAtTheCurrentGeneration(t *testing.T) {
	object := sampleObject(t)
	for _, test := range []struct {
		condition, status, reason string
		want                      bool
	}{
		{"Ready", "True", "Done", true},
		{"Ready", "True", "", true},
		{"Ready", "True", "Other", false},
		{"Ready", "False", "", false},
		{"Stale", "True", "Done", false},
		{"Missing", "True", "", false},
	} {
		if err := object.CheckCondition(test.condition, test.status, test.reason); (err == nil) != test.want {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
