package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apischema "k8s.io/apimachinery/pkg/runtime/schema"
)

// ParseShape finds a kind in the document that a server publishes at /openapi/v3/apis/GROUP/VERSION.
func ParseShape(openAPIv3Doc []byte, gvk apischema.GroupVersionKind) (*Shape, error) {
	var doc struct {
		Components struct {
			Schemas map[string]*openAPISchema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(openAPIv3Doc, &doc); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document of %s: %w", gvk.GroupVersion(), err)
	}
	b := shapeBuilder{named: doc.Components.Schemas, built: map[*openAPISchema]*Shape{}}
	var root *openAPISchema
	for _, s := range b.named {
		if s == nil {
			continue
		}
		// A named schema that says nothing is free-form: RawExtension, or a CRD with spec.preserveUnknownFields.
		// An inline one is the opposite: the server prunes all that is in it.
		if (s.Type == "" || s.Type == "object") && s.isBare() && s.Ref == "" && len(s.AllOf) == 0 {
			s.PreserveUnknown = true
		}
		if slices.Contains(s.Kinds, gvk) {
			root = s
		}
	}
	if root == nil {
		return nil, fmt.Errorf("the OpenAPI document of %s has no kind %s", gvk.GroupVersion(), gvk.Kind)
	}
	return b.build(root), nil
}

type openAPISchema struct {
	Ref             string                       `json:"$ref"`
	AllOf           []*openAPISchema             `json:"allOf"`
	Type            string                       `json:"type"`
	Nullable        bool                         `json:"nullable"`
	Properties      map[string]*openAPISchema    `json:"properties"`
	Additional      schemaOrBool                 `json:"additionalProperties"`
	Items           *openAPISchema               `json:"items"`
	PreserveUnknown bool                         `json:"x-kubernetes-preserve-unknown-fields"`
	Kinds           []apischema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// isBare reports whether s adds no structure to what it refers to.
func (s *openAPISchema) isBare() bool {
	return len(s.Properties) == 0 && s.Additional == schemaOrBool{} && s.Items == nil && !s.PreserveUnknown
}

type schemaOrBool struct {
	schema  *openAPISchema
	allowed bool
}

func (s *schemaOrBool) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &s.schema)
	}
	return json.Unmarshal(data, &s.allowed)
}

type shapeBuilder struct {
	named map[string]*openAPISchema
	built map[*openAPISchema]*Shape // entered before it is filled, which ends cycles
}

func (b shapeBuilder) build(s *openAPISchema) *Shape {
	if shape, ok := b.built[s]; ok {
		return shape
	}
	shape := &Shape{}
	b.built[s] = shape
	b.merge(shape, s, map[*openAPISchema]bool{})
	return shape
}

// merge adds s, and all that it refers to, to shape. What is said first stands.
func (b shapeBuilder) merge(shape *Shape, s *openAPISchema, merged map[*openAPISchema]bool) {
	if s == nil { // a reference out of the document rules nothing out
		shape.keepsUnknown = true
		return
	}
	if merged[s] {
		return
	}
	merged[s] = true

	shape.keepsUnknown = shape.keepsUnknown || s.PreserveUnknown
	shape.anyKey = shape.anyKey || s.Additional.allowed
	shape.nullable = shape.nullable || s.Nullable
	if shape.fields == nil && len(s.Properties) > 0 {
		shape.fields = make(map[string]*Shape, len(s.Properties))
	}
	for name, property := range s.Properties {
		if shape.fields[name] == nil {
			shape.fields[name] = b.build(property)
		}
	}
	if shape.values == nil && s.Additional.schema != nil {
		shape.values = b.build(s.Additional.schema)
	}
	if shape.items == nil && s.Items != nil {
		shape.items = b.build(s.Items)
	}
	if s.Ref != "" {
		b.merge(shape, b.named[strings.TrimPrefix(s.Ref, "#/components/schemas/")], merged)
	}
	for _, part := range s.AllOf {
		b.merge(shape, part, merged)
	}
}
