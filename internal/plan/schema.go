package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/schema"
)

// This file finds what the API server would reject in a quota or definition
// itself. A dry run would tell, but needs the right to write.

// publishedSchema returns a kind's schema from OpenAPI, which needs no right to read CRDs.
// It is empty if the server publishes none.
func (p *Planner) publishedSchema(ctx context.Context, resource schema.Resource) (*spec.Schema, error) {
	if resource.Shape == nil {
		return &spec.Schema{}, nil
	}
	var doc struct {
		Components struct{ Schemas map[string]*spec.Schema }
	}
	body, err := p.Server.Get().AbsPath("/openapi/v3/apis", resource.APIVersion()).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &doc)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the OpenAPI schema of %s: %w", resource.APIVersion(), err)
	}
	for _, s := range doc.Components.Schemas {
		var kinds []apischema.GroupVersionKind
		if s.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds) == nil && slices.Contains(kinds, resource.GVK()) {
			dropReferences(s)
			return s, nil
		}
	}
	return &spec.Schema{}, nil
}

// dropReferences lets any value pass where s refers to another schema, which the
// validator cannot follow. A CRD's schema does so only for an object's metadata.
func dropReferences(s *spec.Schema) {
	s.Ref = spec.Ref{}
	for i := range s.AllOf {
		dropReferences(&s.AllOf[i])
	}
	for name, property := range s.Properties {
		dropReferences(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		dropReferences(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		dropReferences(s.AdditionalProperties.Schema)
	}
}

// schemaFaults returns the ways in which an edit breaks a schema. Like the server,
// it lets pass what the stored object breaks already.
func schemaFaults(s *spec.Schema, e edit) []string {
	faultsOf := func(obj *unstructured.Unstructured) sets.Set[string] {
		faults := sets.New[string]()
		if obj == nil {
			return faults
		}
		content := maps.Clone(obj.Object)
		delete(content, "status")
		for _, err := range validate.NewSchemaValidator(s, nil, "", strfmt.Default).Validate(defaulted(s, content)).Errors {
			faults.Insert(err.Error())
		}
		return faults
	}
	return sets.List(faultsOf(e.after).Difference(faultsOf(e.before)))
}

// defaulted returns value as the server validates it: with the defaults of s, and without nulls that s does not allow.
func defaulted(s *spec.Schema, value any) any {
	switch value := value.(type) {
	case map[string]any:
		result := map[string]any{}
		for key, property := range s.Properties {
			if property.Default != nil {
				result[key] = defaulted(&property, property.Default)
			}
		}
		for key, inner := range value {
			property, named := s.Properties[key]
			if !named && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
				property = *s.AdditionalProperties.Schema
			}
			if inner != nil || property.Nullable {
				result[key] = defaulted(&property, inner)
			}
		}
		return result
	case []any:
		result := slices.Clone(value)
		for i, item := range value {
			if s.Items != nil && s.Items.Schema != nil {
				result[i] = defaulted(s.Items.Schema, item)
			}
		}
		return result
	}
	return value
}

// metadataFaults checks an object's name, labels and annotations, of which OpenAPI says nothing.
func metadataFaults(written *unstructured.Unstructured) []string {
	var metadata metav1.ObjectMeta
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(asMap(written.Object["metadata"]), &metadata, true); err != nil {
		return []string{"metadata is malformed: " + err.Error()}
	}
	// The server ignores a namespace here, and sets the rest itself.
	metadata = metav1.ObjectMeta{Name: metadata.Name, Labels: metadata.Labels, Annotations: metadata.Annotations, Finalizers: metadata.Finalizers}
	errs := apivalidation.ValidateObjectMeta(&metadata, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	if written.GroupVersionKind().GroupKind() == project.QuotaKind.GroupKind() && len(metadata.Name) > validation.LabelValueMaxLength {
		errs = append(errs, field.TooLong(field.NewPath("metadata", "name"), nil, validation.LabelValueMaxLength))
	}
	var faults []string
	for _, err := range errs {
		faults = append(faults, err.Error())
	}
	slices.Sort(faults)
	return faults
}

// ruleFaults stands in for the one CEL rule of our CRDs that is stricter than the operator's own checks.
func ruleFaults(obj *unstructured.Unstructured) []string {
	quota := asMap(asMap(obj.Object["spec"])["quota"])
	if obj.GroupVersionKind().GroupKind() == project.DefinitionKind.GroupKind() && quota["quotaName"] != nil && quota["quotaDefinition"] != nil {
		return []string{"spec.quota: set quotaName or quotaDefinition, not both"}
	}
	return nil
}
