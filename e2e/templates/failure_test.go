package templates_test

import (
	"fmt"
	"strings"
	"testing"
)

func numbers(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	return "[" + strings.Join(list, ",") + "]"
}

func TestAFailedRenderChangesNothing(t *testing.T) {
	s := newScene(t)
	op := s.start(files{
		"watches.yaml": `
			- group: templates.example.com
			  kind: App
			  defaults: {work: [], shards: [a, b]}
			  templates: [first.yaml, second.yaml]`,
		"first.yaml": `
			apiVersion: v1
			kind: ConfigMap
			metadata: {name: "${metadata.name}-first"}
			data: {version: "${spec.version}"}`,
		"second.yaml": `
			apiVersion: v1
			kind: ConfigMap
			metadata:
			  name: ${metadata.name}-shard-${item}
			  annotations: {knockon.dev/for-each: "${spec.shards}"}
			data:
			  required: ${spec.required}
			  work: n=${spec.work.map(a, spec.work.map(b, spec.work.map(c, a + b + c))).size()}`,
	})

	for i, c := range []struct {
		name, spec string
		message    []string
	}{
		{"a missing field", `shards: [a]`, []string{"second.yaml:7", "spec.required"}},
		{"a for-each that is no list", `required: x, shards: 7`, []string{"second.yaml:5", "list"}},
		{"a costly expression", `required: x, work: ` + numbers(300), []string{"second.yaml:8", "cost"}},
		{"too many children", `required: x, shards: ` + numbers(501), []string{"limit of 500"}},
		{"two children of one name", `required: x, shards: [a, a]`, []string{"second.yaml", "same name"}},
		{"a name that is a path", `required: x, shards: [../../other]`, []string{"second.yaml", "name"}},
	} {
		s.run(c.name, func(s scene) {
			name := fmt.Sprint("app", i)
			s.app(name, `{version: one, required: x}`)
			s.waitReady(name, "Applied")
			op.Settle()

			mark := op.Mark()
			s.app(name, `{version: two, `+c.spec+`}`)
			s.waitReady(name, "RenderFailed", c.message...)
			s.WaitEvent("App", s.key(name), "RenderFailed")
			if writes := op.Since(mark).Writes().On("configmaps"); len(writes) > 0 {
				s.t.Errorf("want no child written, got:\n%s", writes)
			}

			s.app(name+"-neighbour", `{version: one, required: x}`)
			s.waitReady(name+"-neighbour", "Applied")
			s.app(name, `{version: two, required: x}`)
			s.waitReady(name, "Applied")
		})
	}
}

func TestARefusedChildIsReportedAndNothingIsPruned(t *testing.T) {
	s := newScene(t)
	s.start(appTemplate(`
		apiVersion: v1
		kind: Service
		metadata: {name: "${spec.name}"}
		spec: {ports: [{port: "${spec.port}"}]}`))
	s.app("web", `{name: old, port: 80}`)
	s.waitReady("web", "Applied")
	old := s.Get("Service", s.key("old"))

	s.app("web", `{name: new, port: 99999}`)
	s.waitReady("web", "ApplyFailed", "Service", "new", "spec.ports[0].port")
	s.expectUntouched(old)

	s.app("web", `{name: new, port: 80}`)
	s.waitReady("web", "Applied")
	s.expectAbsent("Service", old.Key())
}
