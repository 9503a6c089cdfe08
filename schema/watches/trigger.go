package watches

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/internal/expr"
)

const triggerForm = "from=GVK,to=GVK[,ref=PATH][,field=PATH]..."

// ParseTrigger reads a --trigger flag as the entry that it is short for.
func ParseTrigger(flag string) (*Entry, error) {
	origin := "--trigger " + flag
	d := &Dependency{Reference: Reference{OwnNamespace: true, Origin: origin, form: expr.ObjectList}}
	e := &Entry{
		Origin: origin, Selector: labels.Everything(), DependsOn: []*Dependency{d}, Touch: &Touch{}, ManageStatus: true,
		defaults: map[string]any{}, vars: map[string]any{},
	}
	if err := parseTrigger(flag, e, d); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	if err := e.checkReach(&d.Reference); err != nil {
		return nil, err
	}
	return e, nil
}

func parseTrigger(flag string, e *Entry, d *Dependency) error {
	var seen []string
	for _, pair := range splitPairs(flag) {
		key, text, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok {
			return fmt.Errorf("%q is not KEY=VALUE; want %s", pair, triggerForm)
		}
		if key != "field" && slices.Contains(seen, key) {
			return fmt.Errorf("%s is given twice", key)
		}
		seen = append(seen, key)

		var path schema.Path
		var err error
		switch key {
		case "from":
			d.Kind, err = schema.ParseKind(text)
		case "to":
			e.Kind, err = schema.ParseKind(text)
		case "ref":
			path, err = schema.ParsePath(text)
			d.namePath, d.tenantChoice, e.Reads = &path, !path.Equal(schema.NewPath("metadata", "namespace")), []schema.Path{path}
		case "field":
			path, err = schema.ParsePath(text)
			d.Fields = append(d.Fields, path)
		default:
			return unknownKey(key, "a trigger", []string{"from", "to", "ref", "field"})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	for _, key := range []string{"from", "to"} {
		if !slices.Contains(seen, key) {
			return fmt.Errorf("%s is missing; want %s", key, triggerForm)
		}
	}
	if d.namePath != nil && e.Kind.IsSecret() && isBody(d.namePath.Root()) {
		return errors.New("ref may not read a Secret, other than its metadata")
	}
	return nil
}

// splitPairs cuts at the commas that are not inside a quoted key, and drops empty pieces.
func splitPairs(flag string) []string {
	var pairs []string
	var quote byte
	start := 0
	for i := 0; i < len(flag); i++ {
		switch c := flag[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == ',':
			pairs, start = append(pairs, flag[start:i]), i+1
		}
	}
	return slices.DeleteFunc(append(pairs, flag[start:]), func(pair string) bool { return strings.TrimSpace(pair) == "" })
}
