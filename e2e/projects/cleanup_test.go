package projects

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestADeletedDefinitionsAccessGoesWithoutTheGarbageCollector(t *testing.T) {
	s := withGroups(t)
	const spec = `admins: [ann], readers: [di]`
	running, foreground, held, down, bystander := s.project(spec), s.project(spec), s.project(spec), s.project(spec), s.project(spec)
	s.foreignBinding(running, "guests", "view", "gil")
	s.Patch("RoleBinding", held+"/"+held+"-admin", `metadata: {finalizers: [example.com/backup]}`)
	s.WaitCan("ann", "list", "pods", held, held+"-admin")
	s.PauseControllerManager()

	s.Delete(definitionKind, running)
	s.waitNoAccess(running)
	s.deleteDefinition(foreground, metav1.DeletePropagationForeground)
	s.waitNoAccess(foreground)
	s.Delete(definitionKind, held)
	s.WaitCannot("ann", "list", "pods", held, held+"-admin")
	s.Patch("RoleBinding", held+"/"+held+"-admin", `metadata: {finalizers: null}`)
	s.whileDown(func() { s.Delete(definitionKind, down) })
	s.waitNoAccess(down)

	s.Get("RoleBinding", running+"/guests")
	s.expectAccess(bystander, "admin=ann reader=di")
}
