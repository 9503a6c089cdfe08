package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// KindRef is a kind as a user names it, before discovery has said what it is.
type KindRef struct {
	Group    string
	Version  string // "" follows the server
	Name     string // a Kind, plural, singular or short name
	AnyGroup bool   // a bare name that is not built in
}

var (
	kindName = regexp.MustCompile(`^[A-Za-z]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?$`)
	// versionLike tells Kind.version.group from Kind.group.
	versionLike = regexp.MustCompile(`^[vV][0-9][A-Za-z0-9]*$`)
)

// ParseKind reads Kind.group, Kind.version.group, group/version/Kind, v1/Kind or a bare Kind.
// Every spelling of a built-in kind becomes its real group and Kind.
func ParseKind(s string) (KindRef, error) {
	k, err := splitKind(strings.TrimSpace(s))
	if err == nil {
		k, err = k.normalized()
	}
	if err != nil {
		return KindRef{}, fmt.Errorf("kind %q: %w", s, err)
	}
	return k, nil
}

// MustParseKind is ParseKind for constants. It panics on an error.
func MustParseKind(s string) KindRef {
	k, err := ParseKind(s)
	if err != nil {
		panic(err)
	}
	return k
}

// KindOf names the kind of an object with this apiVersion and kind.
func KindOf(apiVersion, kind string) (KindRef, error) {
	gv, err := apischema.ParseGroupVersion(apiVersion)
	if err != nil || gv.Version == "" || gv.Group == "" && !versionLike.MatchString(gv.Version) {
		return KindRef{}, fmt.Errorf("apiVersion %q: want group/version, or v1", apiVersion)
	}
	k, err := KindRef{Group: gv.Group, Version: gv.Version, Name: kind}.normalized()
	if err != nil {
		return KindRef{}, fmt.Errorf("kind %q of %s: %w", kind, apiVersion, err)
	}
	return k, nil
}

func splitKind(s string) (KindRef, error) {
	parts := strings.Split(s, "/")
	switch {
	case len(parts) == 3:
		return KindRef{Group: parts[0], Version: parts[1], Name: parts[2]}, nil
	case len(parts) == 2 && versionLike.MatchString(parts[0]):
		return KindRef{Version: parts[0], Name: parts[1]}, nil
	case len(parts) > 1:
		return KindRef{}, errors.New("want Kind.group, Kind.version.group, group/version/Kind or v1/Kind")
	}
	name, rest, qualified := strings.Cut(s, ".")
	if version, group, hasGroup := strings.Cut(rest, "."); versionLike.MatchString(version) {
		return KindRef{Group: group, Version: version, Name: name, AnyGroup: !hasGroup}, nil
	}
	return KindRef{Group: rest, Name: name, AnyGroup: !qualified}, nil
}

func (k KindRef) normalized() (KindRef, error) {
	k.Group, k.Version = strings.ToLower(k.Group), strings.ToLower(k.Version)
	if k.Group == "core" {
		k.Group = ""
	}
	switch {
	case k.Name == "":
		return k, errors.New("the name of the kind is missing")
	case !kindName.MatchString(k.Name):
		return k, fmt.Errorf("%q is not the name of a kind: want up to 63 letters, digits and dashes, starting with a letter", k.Name)
	case k.Group != "" && len(validation.IsDNS1123Subdomain(k.Group)) > 0:
		return k, fmt.Errorf("%q is not an API group: want a DNS name such as example.com", k.Group)
	case k.Version != "" && len(validation.IsDNS1035Label(k.Version)) > 0:
		return k, fmt.Errorf("%q is not an API version: want one such as v1 or v1beta1", k.Version)
	}
	if r, ok := Builtin(k); ok {
		return KindRef{Group: r.Group, Version: k.Version, Name: r.Kind}, nil
	}
	return k, nil
}

// String returns a form that ParseKind reads back as k.
func (k KindRef) String() string {
	firstLabel, _, _ := strings.Cut(k.Group, ".")
	switch {
	case k.AnyGroup && k.Version != "":
		return k.Name + "." + k.Version
	case k.AnyGroup:
		return k.Name
	case k.Group == "" && versionLike.MatchString(k.Version):
		return k.Version + "/" + k.Name
	case k.Version != "" || versionLike.MatchString(firstLabel):
		return k.Group + "/" + k.Version + "/" + k.Name
	}
	if _, builtin := Builtin(k); builtin && k.Group == "" {
		return k.Name
	}
	return k.Name + "." + k.Group
}

// GroupKind returns the group and the name as they stand.
func (k KindRef) GroupKind() apischema.GroupKind {
	return apischema.GroupKind{Group: k.Group, Kind: k.Name}
}

// SameKind reports whether both name one kind, as far as can be told without discovery.
// It ignores versions and letter case, and takes a regular plural for its singular.
func (k KindRef) SameKind(o KindRef) bool {
	if k.Group != o.Group && !k.AnyGroup && !o.AnyGroup {
		return false
	}
	a, b := strings.ToLower(k.Name), strings.ToLower(o.Name)
	return a == b || isPluralOf(a, b) || isPluralOf(b, a)
}

func isPluralOf(plural, singular string) bool {
	if stem, ok := strings.CutSuffix(singular, "y"); ok && plural == stem+"ies" {
		return true
	}
	return plural == singular+"s" || plural == singular+"es"
}

// Matches reports whether k names a discovered resource of the given group, as kubectl would take it.
// The version is the caller's to choose.
func (k KindRef) Matches(group string, r metav1.APIResource) bool {
	if !k.AnyGroup && k.Group != group || strings.Contains(r.Name, "/") {
		return false
	}
	return k.named(r.Kind) || k.named(r.Name) || k.named(r.SingularName) || slices.ContainsFunc(r.ShortNames, k.named)
}

func (k KindRef) named(name string) bool { return name != "" && strings.EqualFold(k.Name, name) }

// IsSecret reports whether k is the core Secret.
func (k KindRef) IsSecret() bool { return k.Group == "" && k.Name == "Secret" }

// IsConfigMap reports whether k is the core ConfigMap.
func (k KindRef) IsConfigMap() bool { return k.Group == "" && k.Name == "ConfigMap" }
