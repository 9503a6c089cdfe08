// Package manifests prints the YAML that installs Knockon.
package manifests

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultImage is the image of an Install that names none.
const DefaultImage = "knockon:latest"

// DefaultNamespace is the one namespace that nothing else is expected to live in,
// so the only one whose Pod Security level is ours to set.
const DefaultNamespace = "knockon-system"

//go:embed install.yaml.tmpl
var installText string

var installTemplate = template.Must(template.New("install").
	Funcs(template.FuncMap{"scalar": scalar, "list": flowList, "text": text}).
	Parse(installText))

// Install describes one installation of the operator.
type Install struct {
	// Name names every object but the Namespace and the CRDs, so installs with
	// different names share a cluster.
	Name, Namespace, Image string

	// ForeignNamespace leaves the Namespace out, as it is somebody else's.
	ForeignNamespace bool

	// Args are flags for "knockon run", without --config. Leader election and
	// both bind addresses are added unless they are set here.
	Args []string

	// Rules are the operator's rights. They may repeat and overlap.
	Rules []Rule

	// Config is the absolute path of the watches file, if there is one.
	// ConfigFiles holds it and every file that it reads, by absolute path.
	Config      string
	ConfigFiles map[string][]byte

	// CRDs are the plurals of the CRDs to include, as for WriteCRDs.
	CRDs []string
}

// Write prints the install as a YAML stream, in an order that can be applied.
// Equal installs give equal bytes, and an invalid one prints nothing.
func (i Install) Write(w io.Writer) error {
	if i.Image == "" {
		i.Image = DefaultImage
	}
	if err := i.validate(); err != nil {
		return err
	}
	roles, err := mergeRules(i.Rules)
	if err != nil {
		return err
	}
	config, err := packConfig(i.Config, i.ConfigFiles)
	if err != nil {
		return err
	}
	cmd, err := newCommand(i.Args, config)
	if err != nil {
		return err
	}

	var out bytes.Buffer
	if err := WriteCRDs(&out, i.CRDs...); err != nil {
		return err
	}
	err = installTemplate.Execute(&out, struct {
		Name, Namespace, Image         string
		OwnNamespace, ForeignNamespace bool
		Roles                          []role
		Config                         *configMap
		Command                        command
	}{i.Name, i.Namespace, i.Image, i.Namespace == DefaultNamespace, i.ForeignNamespace, roles, config, cmd})
	if err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}

func (i Install) validate() error {
	if problems := validation.IsDNS1123Label(i.Name); len(problems) > 0 {
		return fmt.Errorf("install name %q: %s", i.Name, problems[0])
	}
	if slices.Contains([]string{"cluster-admin", "admin", "edit", "view"}, i.Name) {
		return fmt.Errorf("install name %q would overwrite Kubernetes' own ClusterRole of that name; choose another", i.Name)
	}
	if problems := validation.IsDNS1123Label(i.Namespace); len(problems) > 0 {
		return fmt.Errorf("install namespace %q: %s", i.Namespace, problems[0])
	}
	if strings.TrimSpace(i.Image) != i.Image {
		return errors.New("the image has white space around it")
	}
	return nil
}
