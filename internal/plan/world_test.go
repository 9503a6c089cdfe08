package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
)

func TestWhatCountsAsAChange(t *testing.T) {
	const ours = "labels: {knockon.dev/project: atlas}"
	binding := func(name, subjects string) *unstructured.Unstructured {
		return object(t, fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: atlas, name: %s}, roleRef: {name: edit}, subjects: [%s]", name, subjects))
	}
	group := func(users string) *unstructured.Unstructured {
		return object(t, fmt.Sprintf("apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: atlas-member, %s}, users: [%s]", ours, users))
	}
	quota := func(metadata, hard string) *unstructured.Unstructured {
		return object(t, fmt.Sprintf("apiVersion: v1, kind: ResourceQuota, metadata: {namespace: atlas, %s}, spec: {hard: {%s}}", metadata, hard))
	}
	direct, grouped := binding("ours", "{kind: User, name: ann}"), binding("ours", "{kind: Group, name: atlas-member}")
	limited := func(hard string) *unstructured.Unstructured { return quota("name: default, "+ours, hard) }
	type list = []*unstructured.Unstructured
	type writes = []write.Change

	for _, c := range []struct {
		name            string
		now             list
		anyway, planned writes
		want            []string
	}{
		{
			"moving from a direct binding into a Group changes no access", list{direct},
			nil, writes{{After: group("ann")}, {Before: direct, After: grouped}},
			[]string{"+ create Group atlas-member", "~ update RoleBinding ours"},
		},
		{
			"leaving a Group loses access", list{grouped, group("ann, bob")},
			nil, writes{{Before: group("ann, bob"), After: group("ann")}},
			[]string{"- access User bob loses edit"},
		},
		{
			"a role held through another binding is not lost", list{direct, binding("theirs", "{kind: User, name: ann}")},
			nil, writes{{Before: direct}},
			[]string{"- delete RoleBinding ours"},
		},
		{
			"a ServiceAccount is its user name", list{binding("old", "{kind: ServiceAccount, name: ci}")},
			nil, writes{{After: binding("ours", "{kind: User, name: 'system:serviceaccount:atlas:ci'}")}},
			[]string{"+ create RoleBinding ours"},
		},
		{
			"a repair that is due anyway is left out", list{limited("pods: 99")},
			writes{{Before: limited("pods: 99"), After: limited("pods: 10")}, {After: direct}},
			writes{{Before: limited("pods: 99"), After: limited("pods: 10")}, {After: direct}},
			nil,
		},
		{
			"the old value is the one in force", list{limited("pods: 99")},
			writes{{Before: limited("pods: 99"), After: limited("pods: 10")}}, writes{{Before: limited("pods: 99"), After: limited("pods: 20")}},
			[]string{"~ limit pods 99 → 20"},
		},
		{
			"a limit that moves in from a replaced quota stays, however it is spelt", list{quota("name: old", "memory: 1Gi, pods: 5")},
			nil, writes{{After: limited("memory: '1073741824', pods: 6")}, {Before: quota("name: old", "")}},
			[]string{"~ limit pods 5 → 6", "+ create ResourceQuota default", "- delete ResourceQuota old"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			now := &cluster{byNamespace: map[string]objects{}, boundIn: map[string]sets.Set[string]{}}
			for _, obj := range c.now {
				now.add(obj)
			}
			definition := object(t, "apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: atlas}")
			var got []string
			for _, r := range now.compare("atlas", controller.Forecast{Writes: c.anyway}, controller.Forecast{Object: definition, Writes: c.planned}).rows("atlas") {
				got = append(got, strings.TrimSpace(strings.Join(r.cells, " ")))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestUseIsKnownFromAnyQuotaOfTheSameScope(t *testing.T) {
	const quota = "apiVersion: v1, kind: ResourceQuota, metadata: {namespace: atlas}, "
	usage := usageOf([]*unstructured.Unstructured{
		object(t, quota+"status: {used: {cpu: 1500m, count/secrets: '2'}}"),
		object(t, quota+"spec: {scopes: [Terminating]}, status: {used: {pods: '9'}}"),
	})
	p := Project{}
	for _, resource := range []string{"requests.cpu", "secrets", "pods"} {
		p.Limits = append(p.Limits, LimitChange{Limit: Limit{Kind: "ResourceQuota", Resource: resource}, New: "1"})
	}
	p.measure(usage["atlas"])
	want := Project{Limits: p.Limits, OverLimit: []Excess{{"requests.cpu", "1500m", "1"}, {"secrets", "2", "1"}}, Unmeasured: []string{"pods"}}
	if diff := cmp.Diff(want, p); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
