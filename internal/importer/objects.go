package importer

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The parts of the cluster's objects that an import reads.

type object struct {
	Kind              string
	metav1.ObjectMeta `json:"metadata"`
}

func (o object) String() string {
	if o.Kind == "Namespace" {
		return "the namespace"
	}
	return fmt.Sprintf("%s %q", o.Kind, o.Name)
}

type resourceQuota struct {
	object
	Spec resourceQuotaSpec
}

type limitRange struct {
	object
	Spec limitRangeSpec
}

// binding is a RoleBinding or a ClusterRoleBinding.
type binding struct {
	object
	RoleRef  reference
	Subjects []reference
}

type group struct {
	object
	Users []string
}

type projectQuota struct {
	object
	Spec limits
}

type projectDefinition struct {
	object
	Spec struct{ Quota struct{ QuotaName string } }
}

// reference names a role or a subject.
type reference struct{ Kind, Namespace, Name string }
