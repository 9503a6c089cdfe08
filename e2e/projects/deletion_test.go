package projects

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/e2e/harness"
)

const (
	finalizer = "knockon.dev/delete-namespace"
	// fullProject has every kind of child. Its argument is the deletion policy.
	fullProject = `deletionPolicy: %s, admins: [ann], readers: [di], quota: {quotaDefinition: {` + tenPods + `}}`
)

func TestDeletingADefinition(t *testing.T) {
	s := withGroups(t)
	s.RestartControllerManager() // so that the garbage collector knows our kinds and Groups

	for _, cascade := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		s.run("with Retain in the "+string(cascade)+" removes only access, and it can be taken back", func(s scene) {
			p := s.project(fullProject, "Retain")
			s.foreignBinding(p, "guests", "view", "gil")
			kept := append(s.lasting(p), s.Get("RoleBinding", p+"/guests"))
			s.deleteDefinition(p, cascade)
			s.WaitGone(definitionKind, p)
			s.waitNoAccess(p)

			s.define(p, fullProject, "Retain")
			s.waitReady(p)
			s.expectAccess(p, "admin=ann reader=di")
			for _, object := range kept {
				s.expectKept(object)
			}
		})

		s.run("with Delete in the "+string(cascade)+" deletes the namespace", func(s scene) {
			for _, spec := range []string{fullProject, `deletionPolicy: %s`} {
				p := s.project(spec, "Delete")
				s.expectField(definitionKind, p, "metadata.finalizers[*]", finalizer)
				s.deleteDefinition(p, cascade)
				s.waitDeleted(p)
			}
		})
	}

	s.run("with --cascade=orphan keeps everything under both policies", func(s scene) {
		projects, children := s.oneOfEach()
		s.Succeeds(s.Kubectl(append([]string{"delete", "projectdefinitions", "--cascade=orphan", "--timeout=60s"}, projects...)...))
		s.expectOrphans(children)
	})

	s.run("while the operator is down is honoured, with or without --cascade=orphan", func(s scene) {
		orphaned, children := s.oneOfEach()
		retained, deleted, bare := s.project(fullProject, "Retain"), s.project(fullProject, "Delete"), s.project(`deletionPolicy: Delete`)
		foreground := s.project(fullProject, "Delete")
		s.whileDown(func() {
			for _, p := range []string{retained, deleted, bare} {
				s.deleteDefinition(p, metav1.DeletePropagationBackground)
			}
			s.deleteDefinition(foreground, metav1.DeletePropagationForeground)
			for _, p := range orphaned {
				s.deleteDefinition(p, metav1.DeletePropagationOrphan)
			}
			// After this, nothing on a definition says how it was deleted.
			s.WaitGone(definitionKind, orphaned[0])
			for _, p := range append(orphaned[1:], foreground) {
				s.WaitField(definitionKind, p, "metadata.finalizers[*]", finalizer)
			}
			s.waitAccess(retained, "") // the garbage collector leaves its Groups
		})
		s.waitNoAccess(retained)
		for _, p := range orphaned {
			s.WaitGone(definitionKind, p)
		}
		s.expectOrphans(children)
		for _, p := range []string{deleted, bare, foreground} {
			s.waitDeleted(p)
		}
	})

	s.run("that took over orphans removes their access", func(s scene) {
		p := s.project(fullProject, "Retain")
		s.deleteDefinition(p, metav1.DeletePropagationOrphan)
		s.WaitGone(definitionKind, p)
		s.define(p, fullProject, "Retain")
		s.waitReady(p)
		s.deleteDefinition(p, metav1.DeletePropagationBackground)
		s.waitNoAccess(p)
	})

	s.run("after a change to Retain keeps the namespace and its limits", func(s scene) {
		p := s.project(fullProject, "Delete")
		kept := s.lasting(p)
		s.define(p, fullProject, "Retain")
		s.WaitField(definitionKind, p, "metadata.finalizers", "")
		s.deleteDefinition(p, metav1.DeletePropagationBackground)
		s.waitNoAccess(p)
		for _, object := range kept {
			s.expectKept(object)
		}
	})

	s.run("with Delete while its quota is missing deletes the namespace", func(s scene) {
		quota := s.quota(tenPods)
		p := s.project(`deletionPolicy: Delete, admins: [ann], quota: {quotaName: %s}`, quota)
		s.Delete(quotaKind, quota)
		s.waitNotReady(p, "QuotaNotFound")
		s.deleteDefinition(p, metav1.DeletePropagationBackground)
		s.waitDeleted(p)
	})

	s.run("that was refused deletes nothing, even with Delete", func(s scene) {
		protected := s.Name("kube")
		s.Createf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, labels: {knockon.dev/project: %[1]s}}}`, protected)
		for _, p := range []string{s.foreignNamespace(""), protected} {
			namespace := s.Get("Namespace", p)
			s.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s, finalizers: [%s]}, spec: {deletionPolicy: Delete}}`, p, finalizer)
			s.WaitCondition(definitionKind, p, "Ready", "False", "")
			s.deleteDefinition(p, metav1.DeletePropagationBackground)
			s.WaitGone(definitionKind, p)
			s.expectKept(namespace)
		}
	})

	s.run("that somebody's finalizer holds still revokes, adds nobody, and gets no finalizer of ours", func(s scene) {
		p := s.project(fullProject, "Retain")
		namespace := s.Get("Namespace", p)
		s.Patch(definitionKind, p, `metadata: {finalizers: [example.com/backup]}`)
		s.deleteDefinition(p, metav1.DeletePropagationBackground)

		mark := s.quietMark()
		s.Patch(definitionKind, p, `spec: {deletionPolicy: Delete, admins: [ann, newcomer], readers: []}`)
		s.waitAccess(p, "admin=ann")
		s.expectNone("write to the definition", s.requestsSince(mark).Writes().On("projectdefinitions"))

		s.Patch(definitionKind, p, `metadata: {finalizers: null}`)
		s.waitNoAccess(p)
		s.expectKept(namespace)
	})

	s.run("whose namespace may not be deleted says so, still revokes, and is retried", func(s scene) {
		p := s.project(fullProject, "Delete")
		lift := s.refuse("namespaces", p)
		s.deleteDefinition(p, metav1.DeletePropagationBackground)
		s.waitNotReady(p, "ApplyFailed", "Namespace", "frozen by policy")
		s.Patch(definitionKind, p, `spec: {admins: [], readers: []}`)
		s.WaitCannot("ann", "list", "pods", p, p+"-admin")

		lift()
		s.waitDeleted(p)
	})

	s.run("with --cascade=orphan keeps a namespace that never got a binding", func(s scene) {
		p := s.Name("project")
		s.refuse("rolebindings", p)
		s.define(p, fullProject, "Delete")
		s.waitNotReady(p, "ApplyFailed")
		namespace := s.Get("Namespace", p)
		// With a finalizer now, nothing would tell a later operator how the definition was deleted.
		s.expectField(definitionKind, p, "metadata.finalizers", "")
		s.deleteDefinition(p, metav1.DeletePropagationOrphan)
		s.WaitGone(definitionKind, p)
		s.expectKept(namespace)
	})
}

func (s scene) deleteDefinition(name string, cascade metav1.DeletionPropagation) {
	s.t.Helper()
	definitions := s.Cluster.Dynamic.Resource(schema.GroupVersionResource{Group: "knockon.dev", Version: "v1beta1", Resource: "projectdefinitions"})
	s.Must(definitions.Delete(s.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &cascade}))
}

// oneOfEach makes a project with Retain, one with Delete, and one with Delete that is only a namespace.
func (s scene) oneOfEach() (projects []string, children []harness.Object) {
	s.t.Helper()
	projects = []string{s.project(fullProject, "Retain"), s.project(fullProject, "Delete"), s.project(`deletionPolicy: Delete`)}
	for _, p := range projects {
		children = append(children, s.children(p)...)
	}
	return projects, children
}

func (s scene) expectOrphans(children []harness.Object) {
	s.t.Helper()
	s.settle()
	for _, child := range children {
		s.expectKept(child)
		s.expectField(child.GroupVersionKind().GroupKind().String(), child.Key(), "metadata.ownerReferences", "")
	}
}

func (s scene) waitNoAccess(project string) {
	s.t.Helper()
	s.waitAccess(project, "")
	for _, level := range levels {
		s.WaitGone(groupKind, project+"-"+level)
	}
}

// waitDeleted waits until the definition and its access are gone, and its namespace is on its way.
func (s scene) waitDeleted(project string) {
	s.t.Helper()
	s.WaitGone(definitionKind, project)
	s.waitNoAccess(project)
	if namespace, found := s.lookUp("Namespace", project); found && namespace.GetDeletionTimestamp() == nil {
		s.t.Errorf("the namespace %s was not deleted", project)
	}
}
