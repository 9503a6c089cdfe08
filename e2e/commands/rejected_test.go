package commands

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"knockon.dev/knockon/e2e/harness"
)

var (
	resourceNames = strings.Fields(`cpu memory storage ephemeral-storage pods services secrets configmaps persistentvolumeclaims
		replicationcontrollers resourcequotas services.nodeports services.loadbalancers requests.cpu requests.memory requests.storage
		requests.ephemeral-storage limits.cpu limits.memory limits.storage limits.ephemeral-storage request.cpu CPU deployments gpu
		hugepages-2Mi hugepages-x requests.hugepages-2Mi limits.hugepages-2Mi hugepages-x.io/y count/pods count/jobs.batch nvidia.com/gpu
		requests.nvidia.com/gpu limits.nvidia.com/gpu kubernetes.io/batteries requests.kubernetes.io/x openshift.io/images a/b/c
		gold.storageclass.storage.k8s.io/requests.storage`)
	scopeNames = strings.Fields(`Terminating NotTerminating BestEffort NotBestEffort PriorityClass CrossNamespacePodAffinity VolumeAttributesClass Idle`)
	rangeTypes = strings.Fields(`Container Pod PersistentVolumeClaim openshift.io/Image`)
)

// resourceQuotaSpecs has each resource under each scope, and each scope with each other and with each operator.
func resourceQuotaSpecs() (specs []string) {
	add := func(format string, args ...any) { specs = append(specs, fmt.Sprintf(format, args...)) }
	add(`hard: {pods: 0, secrets: 1k, services: 1000m, configmaps: "0.9999"}, scopes: [], scopeSelector: {}`)
	for _, name := range resourceNames {
		add(`hard: {%s: 2}`, name)
		add(`hard: {%s: 1.5}`, name)
		for _, scope := range scopeNames {
			add(`hard: {%s: 2}, scopes: [%s]`, name, scope)
		}
	}
	for _, scope := range scopeNames {
		add(`hard: {secrets: 2}, scopeSelector: {matchExpressions: [{scopeName: %s, operator: Exists}]}`, scope)
		for _, operator := range []string{"In", "NotIn", "Exists", "DoesNotExist", "Is"} {
			add(`scopeSelector: {matchExpressions: [{scopeName: %s, operator: %s}]}`, scope, operator)
			add(`scopeSelector: {matchExpressions: [{scopeName: %s, operator: %s, values: [a]}]}`, scope, operator)
		}
		for _, other := range scopeNames[:4] {
			add(`scopes: [%s, %s]`, scope, other)
			add(`scopes: [%s], scopeSelector: {matchExpressions: [{scopeName: %s, operator: Exists}]}`, scope, other)
			add(`scopeSelector: {matchExpressions: [{scopeName: %s, operator: Exists}, {scopeName: %s, operator: Exists}]}`, scope, other)
		}
	}
	return specs
}

// limitRangeSpecs has each resource for each type, and a seeded sample of bounds.
func limitRangeSpecs() (specs []string) {
	add := func(format string, args ...any) { specs = append(specs, "limits: ["+fmt.Sprintf(format, args...)+"]") }
	add(``)
	add(`{type: container}`)
	add(`{type: a..b/Image}`)
	add(`{type: Pod}, {type: Container}`)
	add(`{type: Pod, default: {}}`)
	for _, ratio := range []string{"3.333", "3.334"} {
		add(`{type: Pod, min: {cpu: 300m}, max: {cpu: 1}, maxLimitRequestRatio: {cpu: %s}}`, ratio)
		add(`{type: Pod, min: {memory: 300P}, max: {memory: 1E}, maxLimitRequestRatio: {memory: %s}}`, ratio)
	}
	for _, kind := range rangeTypes {
		add(`{type: %s}`, kind)
		add(`{type: %s}, {type: %[1]s}`, kind)
		for _, name := range resourceNames {
			add(`{type: %s, max: {%s: 1.5}}`, kind, name)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 400 {
		item, name := "type: "+pick(append(rangeTypes, "Container", "Container")...), pick("cpu", "cpu", "storage", "nvidia.com/gpu", "hugepages-2Mi", "kubernetes.io/batteries")
		for _, bound := range []string{"min", "max", "default", "defaultRequest", "maxLimitRequestRatio"} {
			if value := pick("", "", "", "", "0", "500m", "1", "2", "4"); value != "" {
				item += fmt.Sprintf(", %s: {%s: %s}", bound, name, value)
			}
		}
		add(`{%s}`, item)
	}
	return specs
}

func TestPlanAndTheServerRejectTheSameLimits(t *testing.T) {
	// A CRD that validates nothing leaves every verdict to the operator's own checks.
	d := newDesk(t, "--quota-gvk=Tier.limits.example.com")
	d.installCRDs()
	d.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tiers.limits.example.com},
	  spec: {group: limits.example.com, scope: Cluster, names: {kind: Tier, plural: tiers}, versions: [
	    {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	d.waitPublished("limits.example.com/v1", "Tier")
	namespace := d.Namespace("dry")
	server, err := d.Cluster.Version()
	d.Must(err)
	knowsVolumeClasses := version.MustParse(server).AtLeast(version.MajorMinor(1, 33))

	for _, part := range []struct {
		kind, field string
		specs       []string
	}{{"ResourceQuota", "resourceQuota", resourceQuotaSpecs()}, {"LimitRange", "limitRange", limitRangeSpecs()}} {
		var file strings.Builder
		for i, spec := range part.specs {
			fmt.Fprintf(&file, "---\n{apiVersion: limits.example.com/v1, kind: Tier, metadata: {name: t%d}, spec: {%s: {%s}}}\n", i, part.field, spec)
		}
		resource, rejected := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(part.kind) + "s"}, 0
		for i, invalid := range d.verdicts(file.String(), len(part.specs)) {
			spec := part.specs[i]
			err := d.dryRun(resource, fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: %s, name: dry}, spec: {%s}}", part.kind, namespace, spec))
			if err != nil {
				rejected++
			}
			if (invalid != "") != (err != nil) && (knowsVolumeClasses || !strings.Contains(spec, "VolumeAttributesClass")) {
				t.Errorf("%s {%s}\nplan:   %s\nserver: %v", part.kind, spec, invalid, err)
			}
		}
		t.Logf("%s rejects %d of %d %ss", server, rejected, len(part.specs), part.kind)
	}
}

func TestPlanAndTheServerRejectTheSamePodSecurityLabels(t *testing.T) {
	d := newDesk(t)
	d.installCRDs()
	var labels []string
	for _, key := range strings.Fields(`enforce audit warn enforce-version warn-version other`) {
		for _, value := range strings.Fields(`restricted baseline privileged Restricted "" latest v1.0 v1.99 v1.030 v1.30.1 "1.30"`) {
			labels = append(labels, fmt.Sprintf("{pod-security.kubernetes.io/%s: %s}", key, value))
		}
	}
	var file strings.Builder
	for i, label := range labels {
		file.WriteString(definition(fmt.Sprint("p", i), "namespaceLabels: %s", label))
	}
	for i, invalid := range d.verdicts(file.String(), len(labels)) {
		err := d.dryRun(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "{apiVersion: v1, kind: Namespace, metadata: {name: dry, labels: "+labels[i]+"}}")
		if (invalid != "") != (err != nil) {
			t.Errorf("%s\nplan:   %s\nserver: %v", labels[i], invalid, err)
		}
	}
}

// verdicts returns what plan finds wrong with each of the n objects in a file, of which some must be invalid.
func (d desk) verdicts(file string, n int) (invalid []string) {
	d.t.Helper()
	result := d.run(file, "plan", "-f-", "-o", "json")
	var planned struct{ Inputs []struct{ Invalid string } }
	if err := json.Unmarshal([]byte(result.Stdout), &planned); err != nil || result.Code != 1 || len(planned.Inputs) != n {
		d.t.Fatalf("want exit status 1 and a verdict on each of %d objects: %s", n, result)
	}
	for _, input := range planned.Inputs {
		invalid = append(invalid, input.Invalid)
	}
	return invalid
}

// dryRun returns the server's reason to reject an object as invalid, or nil.
func (d desk) dryRun(resource schema.GroupVersionResource, text string) error {
	d.t.Helper()
	objects, err := harness.Parse(text)
	d.Must(err)
	_, err = d.Cluster.Dynamic.Resource(resource).Namespace(objects[0].GetNamespace()).
		Create(d.t.Context(), objects[0].Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		d.Must(err)
	}
	return err
}

func TestPlanAndTheServerRejectTheSameObjects(t *testing.T) {
	d := newDesk(t)
	d.installCRDs()
	long := strings.Repeat("a", 63)
	var manyLabels []string
	for i := range 257 {
		manyLabels = append(manyLabels, fmt.Sprintf("k%d: v", i))
	}
	var objects []string
	for _, name := range []string{long, long + "a", "tier.1", "Small", "a_b", "a, namespace: ignored", "b, labels: {a: b}, creationTimestamp: null",
		"c, labels: {a b: c}", "e, lables: {a: b}", "f, annotations: {a/b/c: d}"} {
		objects = append(objects, quota(name, ""))
	}
	for i, spec := range []string{
		"description: 5", "description: null, resourceQuota: null, limitRange: {limits: null}", "resourceQuota: {hard: {cpu: 0.5, pods: 1e3}}",
		`resourceQuota: {hard: {cpu: " 1"}}`, "resourceQuota: {hard: {cpu: -0Gi}}", "limitRange: {limits: [{type: Pod, max: null}]}",
	} {
		objects = append(objects, quota(fmt.Sprint("q", i), spec))
	}
	for i, spec := range []string{
		"", "admins: null, groups: {admins: null}", `admins: ["a\nb"]`, `admins: ["a b"]`, "quota: {quotaName: Small}", `quota: {quotaName: ""}`,
		"quota: {quotaName: small, quotaDefinition: {}}", "quota: {quotaName: small, quotaDefinition: null}", `deletionPolicy: ""`,
		"dependsOn: [{apiVersion: v1, kind: Secret, name: a, namespace: A_B}]", "namespaceLabels: {" + strings.Join(manyLabels, ", ") + "}",
		"namespaceLabels: {" + strings.Join(manyLabels[1:], ", ") + "}",
	} {
		objects = append(objects, definition(fmt.Sprint("p", i), "%s", spec))
	}
	for i, invalid := range d.verdicts(strings.Join(objects, ""), len(objects)) {
		resource := schema.GroupVersionResource{Group: "knockon.dev", Version: "v1beta1", Resource: "projectdefinitions"}
		if strings.Contains(objects[i], "kind: ProjectQuota") {
			resource.Resource = "projectquotas"
		}
		if err := d.dryRun(resource, strings.Replace(objects[i], ", namespace: ignored", "", 1)); (invalid != "") != (err != nil) {
			t.Errorf("%.300s\nplan:   %s\nserver: %v", objects[i], invalid, err)
		}
	}
}
