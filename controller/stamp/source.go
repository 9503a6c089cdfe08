package stamp

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A source is one thing that a dependent follows: one named object, or a set of them.
type source struct {
	watch     *watch.Watch
	namespace string
	// name is set for one object; choice describes a set, as a selector or a pattern.
	name, choice string
	fields       []schema.Path
	// volunteers marks a set whose objects name the dependent themselves. One
	// that joins it is a new reference, and not a change.
	volunteers bool

	objects []*unstructured.Unstructured
	// mutes picks the objects that have opted out. It may be nil.
	mutes func(*unstructured.Unstructured) bool
	// annotation is one more key for a touch to set.
	annotation string
}

// sourcesOf makes each name a source of its own, so that naming one more is no change in the others.
func sourcesOf(like source, selection watches.Selection, found []*unstructured.Unstructured) []source {
	like.namespace = selection.Namespace
	if selection.Selector != nil {
		like.choice, like.objects = like.choice+"labels "+selection.Selector.String(), found
		return []source{like}
	}
	var sources []source
	for _, name := range selection.Names {
		s := like
		s.name = name
		if i := slices.IndexFunc(found, func(obj *unstructured.Unstructured) bool { return obj.GetName() == name }); i >= 0 {
			s.objects = found[i : i+1]
		}
		sources = append(sources, s)
	}
	return sources
}

// id changes with what is asked for, so a new reference is a first sight and
// not a change. It does not change with the kind's version or spelling.
func (s source) id(kind string) string {
	fields := make([]string, len(s.fields))
	for i, field := range s.fields {
		fields[i] = field.String()
	}
	return digest(nil, []any{kind, s.namespace, s.name, s.choice, fields})
}

// nameOf is an object's key among the source's marks.
func (s source) nameOf(obj *unstructured.Unstructured) string {
	if s.namespace != "" {
		return obj.GetName()
	}
	return decide.ObjectName(watch.KeyOf(obj))
}

// locate is the inverse of nameOf.
func (s source) locate(key string) (namespace, name string) {
	if namespace, name, qualified := strings.Cut(key, "/"); qualified {
		return namespace, name
	}
	return s.namespace, key
}

// digest is 72 bits of an HMAC of value; with a nil key it hides nothing.
func digest(key []byte, value any) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(encode(value)))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:9])
}

// A cause is one change that a stamp delivers. It holds no value.
type cause struct {
	source  source
	subject string // "Kind namespace/name"
	what    string
	// objects are those in which the change lies, if that is known.
	objects []*unstructured.Unstructured
}

// describe lists the first few causes.
func describe(causes []cause) string {
	const shown = 3
	lines := map[string]bool{}
	for _, c := range causes {
		lines[c.subject+": "+c.what] = true
	}
	sorted := slices.Sorted(maps.Keys(lines))
	if len(sorted) > shown {
		sorted = append(sorted[:shown], fmt.Sprintf("and %d more", len(sorted)-shown))
	}
	return strings.Join(sorted, "; ")
}
