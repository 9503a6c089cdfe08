package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/internal/wellknown"
)

func (o outcome) print(adoptCommands bool, stdout, stderr io.Writer) error {
	for _, note := range o.notes {
		fmt.Fprintln(stderr, note)
	}
	if len(o.projects) == 0 {
		if o.skipped > 0 {
			return errors.New("no namespace could be imported")
		}
		return nil
	}

	var out bytes.Buffer
	if adoptCommands {
		o.writeAdoptCommands(&out)
	} else if err := o.writeYAML(&out); err != nil {
		return err
	}
	if _, err := out.WriteTo(stdout); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "Definitions: %d, new quotas: %d, namespaces skipped: %d. Nothing was written to the cluster.\n",
		len(o.projects), len(o.quotas), o.skipped)
	if !adoptCommands {
		fmt.Fprintln(stderr, "Each namespace must consent first: --adopt-commands prints the commands for that.")
	}
	return nil
}

func (o outcome) writeAdoptCommands(w io.Writer) {
	for _, p := range o.projects {
		fmt.Fprintf(w, "kubectl annotate namespace %s %s=%[1]s --overwrite\n", p.name, wellknown.AdoptAnnotation)
	}
}

func (o outcome) writeYAML(w io.Writer) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	for _, q := range o.quotas {
		if err := encoder.Encode(newDocument("ProjectQuota", q.name, q.limits)); err != nil {
			return err
		}
	}
	for _, p := range o.projects {
		if err := encoder.Encode(newDocument("ProjectDefinition", p.name, p.spec())); err != nil {
			return err
		}
	}
	return encoder.Close()
}

type document[Spec any] struct {
	APIVersion string            `yaml:"apiVersion"`
	Kind       string            `yaml:"kind"`
	Metadata   map[string]string `yaml:"metadata"`
	Spec       Spec              `yaml:"spec"`
}

func newDocument[Spec any](kind, name string, spec Spec) document[Spec] {
	return document[Spec]{knockon.String(), kind, map[string]string{"name": name}, spec}
}

type definitionSpec struct {
	Description text          `yaml:"description,omitempty"`
	Requester   text          `yaml:"requester,omitempty"`
	Users       byLevel       `yaml:",inline"`
	Groups      byLevel       `yaml:"groups,omitempty"`
	Labels      map[text]text `yaml:"namespaceLabels,omitempty"`
	Annotations map[text]text `yaml:"namespaceAnnotations,omitempty"`
	Quota       quotaChoice   `yaml:"quota,omitempty"`
	Replaces    []replaced    `yaml:"replaces,omitempty"`
}

type byLevel struct {
	Admins  []text `yaml:"admins,omitempty"`
	Members []text `yaml:"members,omitempty"`
	Readers []text `yaml:"readers,omitempty"`
}

type quotaChoice struct {
	QuotaName       string  `yaml:"quotaName,omitempty"`
	QuotaDefinition *limits `yaml:"quotaDefinition,omitempty"`
}

type replaced struct {
	Kind string `yaml:"kind"`
	Name text   `yaml:"name"`
}

func (p *project) spec() definitionSpec {
	admins, members, readers := p.access[0], p.access[1], p.access[2]
	spec := definitionSpec{
		Description: text(p.description),
		Requester:   text(p.requester),
		Users:       byLevel{texts(admins.users), texts(members.users), texts(readers.users)},
		Groups:      byLevel{texts(admins.groups), texts(members.groups), texts(readers.groups)},
		Labels:      p.labels,
		Annotations: p.annotations,
		Quota:       quotaChoice{QuotaName: p.quotaName},
		Replaces:    p.replaces,
	}
	if p.quotaName == "" && p.limits != (limits{}) {
		spec.Quota.QuotaDefinition = &p.limits
	}
	return spec
}

// text is a string that anybody may have written.
type text string

// MarshalYAML quotes what the encoder might otherwise not keep: white space in
// a block, and the merge key.
func (t text) MarshalYAML() (any, error) {
	if t == "<<" || strings.ContainsFunc(string(t), func(r rune) bool { return !unicode.IsPrint(r) }) {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
	}
	return string(t), nil
}

func texts(names sets.Set[string]) []text {
	var sorted []text
	for _, name := range sets.List(names) {
		sorted = append(sorted, text(name))
	}
	return sorted
}
