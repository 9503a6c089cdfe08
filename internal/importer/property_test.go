package importer

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
)

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func some[T comparable](t *rapid.T, most int, choices ...T) []T {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(choices), 0, most, rapid.ID).Draw(t, "choices")
}

func seldom(t *rapid.T) bool { return rapid.IntRange(0, 11).Draw(t, "chance") == 7 }

func anyAmounts(t *rapid.T) corev1.ResourceList {
	return corev1.ResourceList{pick[corev1.ResourceName](t, "memory", "cpu"): resource.MustParse(pick(t, "1Gi", "1073741824", "500m"))}
}

func anyQuotaSpec(t *rapid.T) corev1.ResourceQuotaSpec {
	spec := corev1.ResourceQuotaSpec{Hard: anyAmounts(t)}
	if seldom(t) {
		spec.Scopes = some[corev1.ResourceQuotaScope](t, 2, "Terminating", "NotBestEffort")
	}
	if seldom(t) {
		spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: "PriorityClass", Operator: "In", Values: []string{pick(t, "high", "low")}},
		}}
	}
	return spec
}

// anyLimits often gives one tier, under various names and spellings.
func anyLimits(t *rapid.T, ns string) (items []item) {
	names := []string{"small", "default", ns + "-quota", strings.Repeat("x", 62) + ".long"}
	if rapid.IntRange(0, 2).Draw(t, "tier") < 2 {
		quota := newItem("ResourceQuota", ns, pick(t, names...))
		quota.Spec.Hard = corev1.ResourceList{"cpu": resource.MustParse(pick(t, "2", "2000m"))}
		return []item{quota}
	}
	for _, name := range some(t, 3, names...) {
		quota := newItem("ResourceQuota", ns, name)
		quota.Spec.ResourceQuotaSpec = anyQuotaSpec(t)
		items = append(items, quota)
	}
	for _, name := range some(t, 2, "limits", "default") {
		limitRange := newItem("LimitRange", ns, name)
		limitRange.Spec.Limits = []corev1.LimitRangeItem{{Type: pick[corev1.LimitType](t, "Pod", "PersistentVolumeClaim"), Max: anyAmounts(t)}}
		items = append(items, limitRange)
	}
	return items
}

func anySubjects(t *rapid.T, ns string) []rbacv1.Subject {
	subjects := some(t, 2,
		rbacv1.Subject{Kind: "User", Name: "ann"}, rbacv1.Subject{Kind: "User", Name: "no"}, rbacv1.Subject{Kind: "Group", Name: "staff"},
		rbacv1.Subject{Kind: "Group", Name: ns + "-admin"}, rbacv1.Subject{Kind: "Group", Name: "a-member"})
	if seldom(t) {
		subjects = append(subjects, pick(t,
			rbacv1.Subject{Kind: "ServiceAccount", Name: "bot"}, rbacv1.Subject{Kind: "ServiceAccount", Namespace: "ci", Name: "bot"},
			rbacv1.Subject{Kind: "User", Name: " odd"}))
	}
	return subjects
}

func anyWorld(t *rapid.T) *world {
	w := &world{openshift: rapid.Bool().Draw(t, "openshift")}
	add := func(it item) {
		if it.Namespace != "" && seldom(t) {
			it.OwnerReferences = []metav1.OwnerReference{{Kind: "Tenant", Name: "other"}}
		}
		w.items = append(w.items, it)
	}
	for _, ns := range []string{"a", "b", "c", "d"} {
		add(newItem("Namespace", "", ns))
		for _, it := range anyLimits(t, ns) {
			add(it)
		}
		for _, name := range some(t, 4, "team", "owners", ns+"-admin", ns+"-member", ns+"-reader") {
			b := newItem("RoleBinding", ns, name)
			b.RoleRef, b.Subjects = rbacv1.RoleRef{Kind: "ClusterRole", Name: pick(t, "admin", "edit", "view")}, anySubjects(t, ns)
			if seldom(t) {
				b.RoleRef.Kind = "Role"
			}
			add(b)
		}
		for _, name := range some(t, 2, ns+"-admin", ns+"-member") {
			g := newItem("Group", "", name)
			g.Users, g.Labels = some(t, 2, "ann", "bea"), pick(t, nil, map[string]string{"knockon.dev/project": ns})
			if w.openshift {
				add(g)
			}
		}
	}
	for _, name := range some(t, 2, "small", "small-2") {
		quota, spec := newItem("ProjectQuota", "", name), anyQuotaSpec(t)
		quota.Spec.ResourceQuota = &spec
		add(quota)
	}
	if seldom(t) {
		b := newItem("ClusterRoleBinding", "", "team")
		b.RoleRef, b.Subjects = rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}, anySubjects(t, "b")
		add(b)
	}
	return w
}

func TestApplyingTheOutputChangesNoLimitOrAccess(t *testing.T) {
	imported, shared := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		roles := map[string]string{"admin": "admin", "member": pick(t, "edit", "admin", "developer"), "reader": "view"}
		before := *w

		stdout, stderr, err := w.run(t, Options{Roles: roles})
		if err != nil && stdout != "" {
			t.Fatalf("%v, after printing:\n%s", err, stdout)
		}
		definitions := 0
		for _, it := range parseItems(t, stdout) {
			if it.Kind == "ProjectDefinition" {
				definitions++
				w.operate(t, it, roles)
				continue
			}
			_, clashes := w.find(it.Kind, "", it.Name)
			if problems := slices.Concat(validation.IsDNS1123Subdomain(it.Name), validation.IsValidLabelValue(it.Name)); clashes || len(problems) > 0 {
				t.Fatalf("quota %q: clashes: %t, problems: %s", it.Name, clashes, problems)
			}
			w.set(it, true)
			shared++
		}
		imported += definitions

		if diff := cmp.Diff(before.inForce(), w.inForce()); diff != "" {
			t.Fatalf("(-before +after):\n%s\n%s%s", diff, stdout, stderr)
		}
		for _, it := range before.items {
			if now, _ := w.find(it.Kind, it.Namespace, it.Name); len(it.OwnerReferences) > 0 && !cmp.Equal(it.ObjectMeta, now.ObjectMeta) {
				t.Fatalf("%s %s/%s was taken from its owner", it.Kind, it.Namespace, it.Name)
			}
		}
		if skipped := strings.Count(stderr, ": skipped: "); definitions+skipped != 4 {
			t.Fatalf("%d namespaces imported and %d skipped, of 4:\n%s", definitions, skipped, stderr)
		}
	})
	if imported == 0 || shared == 0 {
		t.Errorf("the worlds were too hard to show anything: %d definitions, %d quotas", imported, shared)
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := []string{"a", "no", "y", "null", "~", "<<", "=", "1", "0o7", "1e3", "1:2", "2001-01-01", " ", "\t", "\n", "\r", "---", ": ", " #", `"`, "'", "é", "😀", "\u0085", "\u2028", "\ufeff", "\x00"}
	rapid.Check(t, func(t *rapid.T) {
		want := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4).Draw(t, "text"), "")
		ns := newItem("Namespace", "", pick(t, "no", "123", "1e3"))
		ns.Annotations = map[string]string{"openshift.io/display-name": want}
		stdout, _, err := (&world{items: []item{ns}}).run(t, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := parseItems(t, stdout)[0]; got.Spec.Description != want || got.Name != ns.Name {
			t.Fatalf("%q came out as:\n%s", want, stdout)
		}
	})
}
