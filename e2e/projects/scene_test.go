// Package projects tests the project controller from outside, on a real control plane.
package projects

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"knockon.dev/knockon/e2e/harness"
)

const (
	definitionKind = "ProjectDefinition.knockon.dev"
	quotaKind      = "ProjectQuota.knockon.dev"
	groupKind      = "Group.user.openshift.io"

	projectLabel = "knockon.dev/project"
	quotaLabel   = "knockon.dev/quota"

	// tenPods is the spec of a quota that has both parts.
	tenPods = `resourceQuota: {hard: {pods: 10}}, limitRange: {limits: [{type: Container, default: {cpu: 500m}}]}`
)

var levels = []string{"admin", "member", "reader"}

func TestMain(m *testing.M) { harness.Main(m) }

// scene is a test with a running operator, which its subtests share.
type scene struct {
	*harness.T
	t      *testing.T
	op     *harness.Operator
	groups bool // whether the cluster has OpenShift's Groups
}

func withoutGroups(t *testing.T, flags ...string) scene {
	h := harness.New(t)
	return scene{T: h, t: t, op: h.StartOperator(flags...)}
}

func withGroups(t *testing.T, flags ...string) scene {
	h := harness.New(t)
	h.InstallOpenShiftGroups()
	return scene{T: h, t: t, op: h.StartOperator(flags...), groups: true}
}

func withAndWithoutGroups(t *testing.T, test func(scene)) {
	t.Run("without Groups", func(t *testing.T) { test(withoutGroups(t)) })
	t.Run("with Groups", func(t *testing.T) { test(withGroups(t)) })
}

func (s scene) run(name string, test func(scene)) {
	s.t.Run(name, func(t *testing.T) {
		test(scene{T: harness.New(t), t: t, op: s.op, groups: s.groups})
	})
}

// quota creates a quota and returns its name. A spec is the inside of a YAML flow mapping.
func (s scene) quota(spec string) string {
	s.t.Helper()
	name := s.Name("quota")
	s.setQuota(name, spec)
	return name
}

func (s scene) setQuota(name, spec string) {
	s.t.Helper()
	s.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectQuota, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// project creates a definition, waits until it is provisioned and returns its name.
func (s scene) project(spec string, args ...any) string {
	s.t.Helper()
	name := s.Name("project")
	s.define(name, spec, args...)
	s.waitReady(name)
	return name
}

// define creates a definition or replaces its spec.
func (s scene) define(name, spec string, args ...any) {
	s.t.Helper()
	s.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}, spec: {%s}}`,
		name, fmt.Sprintf(spec, args...))
}

// foreignNamespace creates a namespace as somebody else would. A "%[1]s" in the metadata is its name.
func (s scene) foreignNamespace(metadata string) string {
	s.t.Helper()
	name := s.Name("legacy")
	s.Createf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, `+metadata+`}}`, name)
	return name
}

// foreignBinding creates a RoleBinding of a ClusterRole to a user, as somebody else would.
func (s scene) foreignBinding(namespace, name, role, user string) {
	s.t.Helper()
	s.Createf(`
		apiVersion: rbac.authorization.k8s.io/v1
		kind: RoleBinding
		metadata: {namespace: %s, name: %s}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}
		subjects: [{kind: User, name: %s}]`, namespace, name, role, user)
}

func (s scene) waitReady(project string) harness.Object {
	s.t.Helper()
	return s.WaitCondition(definitionKind, project, "Ready", "True", "Provisioned")
}

// waitNotReady waits for a reason, with a message that holds all these parts.
func (s scene) waitNotReady(project, reason string, parts ...string) {
	s.t.Helper()
	s.waitMessage(definitionKind, project, "Ready", "False", reason, parts...)
}

func (s scene) waitMessage(kind, key, condition, status, reason string, parts ...string) harness.Object {
	s.t.Helper()
	return s.WaitFor(kind, key, func(o harness.Object) error {
		for _, part := range parts {
			if !strings.Contains(o.Condition(condition).Message, part) {
				return fmt.Errorf("the message of %s does not name %q", condition, part)
			}
		}
		return o.CheckCondition(condition, status, reason)
	})
}

// access describes whom the project's three bindings let in, as "admin=ann,bob reader=@auditors".
// The project's own Groups are replaced by their users.
func (s scene) access(project string) string {
	s.t.Helper()
	var parts []string
	for _, level := range levels {
		name := project + "-" + level
		binding, found := s.lookUp("RoleBinding", project+"/"+name)
		if !found {
			continue
		}
		holders := binding.Fields(`subjects[?(@.kind!="Group")].name`)
		for _, group := range binding.Fields(`subjects[?(@.kind=="Group")].name`) {
			if !s.groups || group != name {
				holders = append(holders, "@"+group)
			} else if own, found := s.lookUp(groupKind, group); found && own.Field("users") != "null" {
				holders = append(holders, own.Fields("users[*]")...)
			}
		}
		slices.Sort(holders)
		parts = append(parts, level+"="+strings.Join(holders, ","))
	}
	return strings.Join(parts, " ")
}

// children returns what exists under the names of a project's children.
func (s scene) children(project string) []harness.Object {
	s.t.Helper()
	names := [][2]string{{"Namespace", project}, {"ResourceQuota", project + "/default"}, {"LimitRange", project + "/default"}}
	for _, level := range levels {
		names = append(names, [2]string{"RoleBinding", project + "/" + project + "-" + level})
		if s.groups {
			names = append(names, [2]string{groupKind, project + "-" + level})
		}
	}
	var children []harness.Object
	for _, name := range names {
		if child, found := s.lookUp(name[0], name[1]); found {
			children = append(children, child)
		}
	}
	return children
}

// lasting returns the children that outlive a definition with Retain. The project must have both limits.
func (s scene) lasting(project string) []harness.Object {
	s.t.Helper()
	return []harness.Object{s.Get("Namespace", project), s.Get("ResourceQuota", project+"/default"), s.Get("LimitRange", project+"/default")}
}

func (s scene) lookUp(kind, key string) (harness.Object, bool) {
	s.t.Helper()
	object, err := s.TryGet(kind, key)
	if !apierrors.IsNotFound(err) {
		s.Must(err)
	}
	return object, err == nil
}

func (s scene) waitAccess(project, want string) {
	s.t.Helper()
	s.Eventually(func() error {
		if got := s.access(project); got != want {
			return fmt.Errorf("access is %q, want %q", got, want)
		}
		return nil
	})
}

func (s scene) expectAccess(project, want string) {
	s.t.Helper()
	if got := s.access(project); got != want {
		s.t.Errorf("access is %q, want %q", got, want)
	}
}

func (s scene) expectField(kind, key, path, want string) {
	s.t.Helper()
	if got := s.Get(kind, key).Field(path); got != want {
		s.t.Errorf("%s %s: %s is %q, want %q", kind, key, path, got, want)
	}
}

func (s scene) expectAbsent(kind, key string) {
	s.t.Helper()
	if object, found := s.lookUp(kind, key); found {
		s.t.Errorf("want no %s %s, got:\n%s", kind, key, object)
	}
}

// expectKept fails if the object has been deleted, even if another has taken its place.
func (s scene) expectKept(was harness.Object) {
	s.t.Helper()
	now, found := s.lookUp(was.GroupVersionKind().GroupKind().String(), was.Key())
	if !found || now.GetUID() != was.GetUID() || now.GetDeletionTimestamp() != nil {
		s.t.Errorf("%s %s was deleted", was.GetKind(), was.Key())
	}
}

func (s scene) settle() {
	s.t.Helper()
	s.Must(s.op.Instance.Settle(s.t.Context(), harness.DefaultTimeout))
}

// quietMark lets the operator settle and returns that moment.
func (s scene) quietMark() harness.Mark {
	s.t.Helper()
	s.settle()
	return s.Mark()
}

// requestsSince lets the operator settle and returns its requests since the mark.
func (s scene) requestsSince(mark harness.Mark) harness.Requests {
	s.t.Helper()
	s.settle()
	return s.Since(mark, s.op.Install.Username)
}

func (s scene) expectNone(what string, requests harness.Requests) {
	s.t.Helper()
	if len(requests) > 0 {
		s.t.Errorf("want no %s, got:\n%s", what, requests)
	}
}

// whileDown makes a change that the operator can only find in its first list.
func (s scene) whileDown(change func()) {
	s.t.Helper()
	s.op.Stop()
	defer s.op.Start()
	change()
}

// refuse denies the operator's writes to the objects of one resource whose keys have a
// prefix, such as a project's name, with the message "frozen by policy".
func (s scene) refuse(resource, prefix string) (lift func()) {
	s.t.Helper()
	return s.Refuse(harness.Refusal{Resources: []string{resource}, KeyPrefix: prefix, Username: s.op.Install.Username, Message: "frozen by policy"})
}
