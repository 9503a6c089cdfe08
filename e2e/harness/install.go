package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// OperatorOptions say how to install and run an operator. The zero value is a default install.
type OperatorOptions struct {
	// Binary is another knockon than the checkout's, such as that of a [Release].
	Binary string
	// Flags go to both "knockon manifests" and "knockon run".
	Flags []string
	// Env holds "KEY=value" entries for both commands.
	Env []string
	// EditRules rewrites the rules of each Role and ClusterRole; see [Forbid].
	EditRules func([]rbacv1.PolicyRule) []rbacv1.PolicyRule
	// Server is the URL of a proxy to use instead of the API server. It must serve TLS, or
	// the operator sends no token; any certificate will do.
	Server string
	// NoWait returns as soon as the process has started, before /readyz succeeds.
	NoWait bool
}

// Forbid returns an EditRules that takes away these verbs, or all if none is given, on a
// resource such as "secrets".
func Forbid(resource string, verbs ...string) func([]rbacv1.PolicyRule) []rbacv1.PolicyRule {
	return func(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
		var kept []rbacv1.PolicyRule
		for _, rule := range rules {
			if !slices.Contains(rule.Resources, resource) {
				kept = append(kept, rule)
				continue
			}
			others, narrowed := rule, rule
			if others.Resources = without(rule.Resources, resource); len(others.Resources) > 0 {
				kept = append(kept, others)
			}
			narrowed.Resources, narrowed.Verbs = []string{resource}, without(rule.Verbs, verbs...)
			if len(verbs) > 0 && len(narrowed.Verbs) > 0 {
				kept = append(kept, narrowed)
			}
		}
		return kept
	}
}

func without(list []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(drop, s) })
}

// Install is what "knockon manifests" printed, applied. Its user is the operator's ServiceAccount.
type Install struct {
	*User
	Namespace, Name string
	// Objects are the objects that were applied: all but the Deployment and its disruption budget.
	Objects []Object

	cluster *Cluster
}

// Install applies the manifests for these options, and waits until their RBAC is in force.
func (c *Cluster) Install(ctx context.Context, opts OperatorOptions) (*Install, error) {
	printed, err := c.manifests(ctx, opts)
	if err != nil {
		return nil, err
	}
	install := &Install{cluster: c}
	for _, object := range printed {
		switch object.GetKind() {
		case "Deployment", "PodDisruptionBudget":
			continue
		case "ServiceAccount":
			install.Namespace, install.Name = object.GetNamespace(), object.GetName()
		case "Role", "ClusterRole":
			if err := editRules(object, opts.EditRules); err != nil {
				return nil, err
			}
		}
		if err := c.outwaitDeletion(ctx, object); err != nil {
			return nil, err
		}
		if _, err := c.ApplyObject(ctx, object); err != nil {
			return nil, err
		}
		install.Objects = append(install.Objects, object)
	}
	if install.Name == "" {
		return nil, errors.New("knockon manifests printed no ServiceAccount")
	}
	if install.User, err = c.logIn(ctx, install.Namespace, install.Name); err != nil {
		return nil, err
	}
	return install, c.SyncRBAC(ctx)
}

func (c *Cluster) manifests(ctx context.Context, opts OperatorOptions) ([]Object, error) {
	cmd, err := c.Command(ctx, cmp.Or(opts.Binary, "knockon"), append([]string{"manifests"}, opts.Flags...)...)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, opts.Env...)
	text, err := output(cmd)
	if err != nil {
		return nil, err
	}
	return Parse(text + "\n")
}

func editRules(role Object, edit func([]rbacv1.PolicyRule) []rbacv1.PolicyRule) (err error) {
	if edit == nil {
		return nil
	}
	var part struct {
		Rules []rbacv1.PolicyRule `json:"rules"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(role.Object, &part); err != nil {
		return fmt.Errorf("rules of %s: %w", role.Key(), err)
	}
	part.Rules = append([]rbacv1.PolicyRule{}, edit(part.Rules)...)
	edited, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&part)
	role.Object["rules"] = edited["rules"]
	return err
}

// outwaitDeletion waits for the end of an earlier Namespace or CRD of this name, if it is on its way out.
func (c *Client) outwaitDeletion(ctx context.Context, object Object) error {
	if kind := object.GetKind(); kind != "Namespace" && kind != crdKind {
		return nil
	}
	live, err := c.Get(ctx, object.kind(), object.Key())
	if err != nil || live.GetDeletionTimestamp() == nil {
		return ignoreNotFound(err)
	}
	return c.WaitGone(ctx, object.kind(), object.Key())
}

// Prune deletes what this install has and its successor lacks, save Namespaces and CRDs.
func (in *Install) Prune(ctx context.Context, successor *Install) error {
	stale := slices.DeleteFunc(slices.Clone(in.Objects), func(object Object) bool {
		return object.GetKind() == "Namespace" || object.GetKind() == crdKind ||
			slices.ContainsFunc(successor.Objects, func(o Object) bool { return o.kind() == object.kind() && o.Key() == object.Key() })
	})
	if len(stale) == 0 {
		return nil
	}
	return errors.Join(in.cluster.deleteAll(ctx, stale), in.cluster.SyncRBAC(ctx))
}

// Remove deletes the install, save Namespaces and CRDs, with the Lease and key that its operators made.
func (in *Install) Remove(ctx context.Context) error {
	for _, kind := range []string{"Lease", "Secret"} {
		state, err := in.cluster.List(ctx, kind, in.Namespace)
		if err != nil {
			return err
		}
		state = slices.DeleteFunc(state, func(o Object) bool { return !strings.HasPrefix(o.GetName(), in.Name) })
		if err := in.cluster.deleteAll(ctx, state); err != nil {
			return err
		}
	}
	return in.Prune(ctx, &Install{})
}
