package harness

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Refusal says which writes admission denies, and in what words.
type Refusal struct {
	Resources []string // plurals, of any group
	Message   string

	Operation string // CREATE, UPDATE or DELETE; all of them by default
	KeyPrefix string // only objects whose key begins so
	Username  string // only this user's writes
	Policy    string // the name that the server quotes; a random one by default
	NoWait    bool   // return before it is in force
}

// Refuse has a ValidatingAdmissionPolicy deny some writes, and returns once that is in
// force. It lasts until the test ends, or until a moment after lift is called.
func (h *T) Refuse(r Refusal) (lift func()) {
	h.tb.Helper()
	// The policy also denies one ConfigMap, which shows when the server has loaded it.
	policy, probe := cmp.Or(r.Policy, h.Name("refusal")), h.Name("probe")
	refused := fmt.Sprintf("variables.key.startsWith(%q)", r.KeyPrefix)
	if r.Username != "" {
		refused += fmt.Sprintf(" && request.userInfo.username == %q", r.Username)
	}
	allowed := fmt.Sprintf("variables.key != 'default/%s' && !(%s)", probe, refused)
	h.Applyf(`
		apiVersion: admissionregistration.k8s.io/v1
		kind: ValidatingAdmissionPolicy
		metadata: {name: %[1]s}
		spec:
		  matchConstraints:
		    resourceRules:
		      - {apiGroups: ["*"], apiVersions: ["*"], operations: [%[2]s], resources: [%[3]s]}
		      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [%[4]s]}
		  variables:
		    - {name: meta, expression: "(object != null ? object : oldObject).metadata"}
		    - {name: key, expression: "(has(variables.meta.namespace) ? variables.meta.namespace + '/' : '') + variables.meta.name"}
		  validations: [{expression: %[5]q, message: %[6]q}]
		---
		apiVersion: admissionregistration.k8s.io/v1
		kind: ValidatingAdmissionPolicyBinding
		metadata: {name: %[1]s}
		spec: {policyName: %[1]s, validationActions: [Deny]}`,
		policy, cmp.Or(r.Operation, "CREATE, UPDATE, DELETE"), strings.Join(r.Resources, ", "), probe, allowed, r.Message)
	if !r.NoWait {
		h.waitRefused(probe, r.Message)
	}
	return func() {
		h.tb.Helper()
		h.Delete("ValidatingAdmissionPolicyBinding", policy)
	}
}

// waitRefused waits until a dry run of creating a ConfigMap in "default" fails with the message.
func (h *T) waitRefused(name, message string) {
	h.tb.Helper()
	objects, err := Parse(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name))
	h.Must(err)
	configMaps := h.Cluster.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace("default")
	h.Eventually(func() error {
		_, err := configMaps.Create(h.ctx, objects[0].Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			return fmt.Errorf("nothing is refused with %q yet", message)
		}
		if strings.Contains(err.Error(), message) {
			return nil
		}
		return err
	})
}
