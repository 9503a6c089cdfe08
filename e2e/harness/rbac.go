package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// harnessNamespace holds the harness's own ServiceAccounts and Roles.
const harnessNamespace = "knockon-e2e"

// User is a ServiceAccount, so its requests are in the audit log. Its client acts as it.
type User struct {
	*Client
	Username string
}

func userYAML(name, clusterRole string) string {
	return fmt.Sprintf(`
		apiVersion: v1
		kind: ServiceAccount
		metadata: {namespace: %[1]s, name: %[2]s}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRoleBinding
		metadata: {name: "%[1]s:%[2]s"}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[3]q}
		subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]`, harnessNamespace, name, clusterRole)
}

// logIn mints a token for a ServiceAccount.
func (c *Cluster) logIn(ctx context.Context, namespace, name string) (*User, error) {
	request := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "authentication.k8s.io/v1",
		"kind":       "TokenRequest",
		"metadata":   map[string]any{"name": name},
		"spec":       map[string]any{"expirationSeconds": int64(7 * 24 * 60 * 60)},
	}}
	response, err := c.one("ServiceAccount", namespace, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Create(ctx, request, metav1.CreateOptions{}, "token")
	})
	if err != nil {
		return nil, fmt.Errorf("mint a token for %s/%s: %w", namespace, name, err)
	}
	server := clientcmdapi.Cluster{
		Server:                   c.Config.Host,
		TLSServerName:            c.Config.ServerName,
		CertificateAuthorityData: c.Config.CAData,
		InsecureSkipTLSVerify:    c.Config.Insecure,
	}
	kubeconfig, err := writeKubeconfig(c.dir, server, response.Field("status.token"))
	if err != nil {
		return nil, err
	}
	client, err := newClient(kubeconfig)
	return &User{Client: client, Username: "system:serviceaccount:" + namespace + ":" + name}, err
}

func writeKubeconfig(dir string, server clientcmdapi.Cluster, token string) (string, error) {
	const name = "knockon-e2e"
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: &server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// Can asks the server whether a user, as a member of the given groups, may do something to
// a resource such as "pods", "pods/log" or "deployments.apps".
func (c *Client) Can(ctx context.Context, user, verb, resource, namespace string, groups ...string) (bool, error) {
	resource, subresource, _ := strings.Cut(resource, "/")
	target := schema.ParseGroupResource(resource)
	review, err := c.Create(ctx, Object{&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "authorization.k8s.io/v1",
		"kind":       "SubjectAccessReview",
		"spec": map[string]any{
			"user":   user,
			"groups": groups,
			"resourceAttributes": map[string]any{
				"verb": verb, "group": target.Group, "resource": target.Resource, "subresource": subresource, "namespace": namespace,
			},
		},
	}}})
	return err == nil && review.Field("status.allowed") == "true", err
}

// SyncRBAC waits until every earlier change to a role or binding, a removal too, is in force.
// The authorizer sees each of the four kinds in order, so one new object of each tells.
func (c *Cluster) SyncRBAC(ctx context.Context) error {
	name := "rbac-probe-" + rand.String(8)
	probes, err := Parse(fmt.Sprintf(`
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: %[1]s}
		rules: [{apiGroups: [""], resources: [probes], verbs: [get]}]
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRoleBinding
		metadata: {name: %[1]s}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
		subjects: [{kind: User, name: %[1]s}]
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: Role
		metadata: {namespace: %[2]s, name: %[1]s}
		rules: [{apiGroups: [""], resources: [probes], verbs: [list]}]
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: RoleBinding
		metadata: {namespace: %[2]s, name: %[1]s}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
		subjects: [{kind: User, name: %[1]s}]`, name, harnessNamespace))
	if err != nil {
		return err
	}
	for _, probe := range probes {
		if _, err := c.Create(ctx, probe); err != nil {
			return err
		}
	}
	err = Poll(ctx, DefaultTimeout, func() error {
		for _, verb := range []string{"get", "list"} {
			if allowed, err := c.Can(ctx, name, verb, "probes", harnessNamespace); !allowed {
				return errors.Join(errors.New("new RBAC rules are not in force"), err)
			}
		}
		return nil
	})
	return errors.Join(err, c.deleteAll(ctx, probes))
}

func (c *Client) deleteAll(ctx context.Context, objects []Object) error {
	var errs []error
	for _, object := range objects {
		errs = append(errs, ignoreNotFound(c.Delete(ctx, object.kind(), object.Key())))
	}
	return errors.Join(errs...)
}
