package project

import (
	"testing"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/schema"
)

// BenchmarkPassAtRest is what each project adds to a fan-out, its requests aside.
func BenchmarkPassAtRest(b *testing.B) {
	objects, err := schema.ReadObjects("objects", []byte(`
{apiVersion: knockon.dev/v1beta1, kind: ProjectQuota, metadata: {name: small}, spec: {
  resourceQuota: {hard: {pods: 20, requests.cpu: "2"}}, limitRange: {limits: [{type: Container, default: {cpu: 500m}}]}}}
---
{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: atlas, uid: "1", generation: 1}, spec: {
  admins: [user1], members: [user2], readers: [user3], quota: {quotaName: small}}}`))
	if err != nil {
		b.Fatal(err)
	}
	layout, err := ParseLayout(nil)
	if err != nil {
		b.Fatal(err)
	}
	writer := write.NewPreview("knockon", func(change write.Change) { objects = append(objects, change.After) })
	engine := controller.New(controller.Options{Name: "knockon", Definition: DefinitionKind}, nil, writer, metrics.New())
	Add(engine, Options{Quota: QuotaKind, Layout: layout, Groups: GroupsNone, Roles: map[string]string{"admin": "admin", "member": "edit", "reader": "view"}})
	for _, w := range engine.Watches.All() {
		resource, builtin := schema.Builtin(w.Spec().Kind)
		if !builtin {
			resource = schema.Resource{Group: "knockon.dev", Version: "v1beta1", Kind: w.Kind().Kind, HasStatus: true}
		}
		w.Offline(resource)
	}
	for len(objects) > 0 { // until the caches hold all that a pass would write
		for _, w := range engine.Watches.All() {
			for _, obj := range objects {
				if obj.GetKind() == w.Kind().Kind && w.Assume(obj) != nil {
					b.Fatalf("cannot assume %v", obj)
				}
			}
		}
		objects = nil
		for range engine.Survey(b.Context()) { //nolint:staticcheck // Forecast would measure its own bookkeeping.
			continue
		}
	}

	b.ReportAllocs()
	for b.Loop() {
		for visit := range engine.Survey(b.Context()) { //nolint:staticcheck // As above.
			if visit.Err != nil || len(objects) > 0 {
				b.Fatalf("not at rest: %v, %v", visit.Err, objects)
			}
			break // the project comes first
		}
	}
}
