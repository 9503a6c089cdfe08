package watch

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema"
)

// State is how a watch is doing.
type State string

const (
	// Synced is the only state in which reads have an answer.
	Synced State = "synced"
	// Pending is not yet worth reporting: a first list, a change of version, or the first moments
	// of a failure. It lasts while the API server refuses connections, as no report could be written.
	Pending State = "pending"
	// Absent means that the server does not serve the kind.
	Absent State = "absent"
	// Forbidden means that RBAC denies the list or the watch.
	Forbidden State = "forbidden"
	// Failing covers everything else, such as an aggregated API that is down.
	Failing State = "failing"
	// Incompatible means that no served version has the fields being read.
	Incompatible State = "incompatible"
)

// Unavailable is the error of a read whose answer is unknown.
type Unavailable struct {
	Kind  schema.KindRef
	State State
	// Cause says what is wrong and, if possible, how to fix it.
	Cause string
	// Discovered is the kind's real name, if discovery found it and only reading failed.
	Discovered apischema.GroupKind
}

func (e *Unavailable) Error() string {
	return fmt.Sprintf("kind %s is unavailable: %s", e.Kind, e.Cause)
}

// StateOf returns the state behind err, or "" if err is not an [*Unavailable].
func StateOf(err error) State {
	if unavailable, ok := errors.AsType[*Unavailable](err); ok {
		return unavailable.State
	}
	return ""
}

func absent(kind schema.KindRef) *Unavailable {
	return &Unavailable{Kind: kind, State: Absent, Cause: "the cluster does not serve it; install its CRD"}
}

// explain turns the error of a read of resource into a state, and a message for a status condition.
func (s Spec) explain(resource schema.Resource, err error) *Unavailable {
	if unavailable, ok := errors.AsType[*Unavailable](err); ok {
		return unavailable
	}
	if apierrors.IsNotFound(err) {
		return absent(s.Kind)
	}
	problem := &Unavailable{Kind: s.Kind, State: Failing, Cause: err.Error(), Discovered: resource.GVK().GroupKind()}
	if apierrors.IsForbidden(err) && resource.Plural != "" {
		problem.State, problem.Cause = Forbidden, "reading it is forbidden; "+s.ruleToAdd(resource)
	}
	return problem
}

func (s Spec) ruleToAdd(resource schema.Resource) string {
	rule := fmt.Sprintf("apiGroups: [%q], resources: [%q]", resource.Group, resource.Plural)
	if s.Names != nil {
		rule += fmt.Sprintf(", resourceNames: [%s]", strings.Join(s.Names, ", "))
	}
	where := "a ClusterRole"
	if resource.Namespaced && s.Namespaces != nil {
		where = "a Role in " + strings.Join(s.Namespaces, ", ")
	}
	return fmt.Sprintf("add the RBAC rule {%s, verbs: [%s]} to %s", rule, strings.Join(s.AllVerbs(), ", "), where)
}
