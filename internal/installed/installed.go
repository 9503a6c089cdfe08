// Package installed finds the installs of Knockon in a cluster, and reads how they are run.
//
// Anybody who can create a Deployment can give it our label, so what is read
// here must never decide which of the user's files or servers are opened.
package installed

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
)

// Selector matches the Deployments that "knockon manifests" prints.
const Selector = "app.kubernetes.io/name=knockon"

// An Operator is a Deployment that runs "knockon run".
type Operator struct {
	Namespace, Name string
	// Args follow "run", and are expanded as the kubelet would.
	Args []string
	// Env has the variables whose values the Deployment itself tells.
	Env map[string]string

	container corev1.Container
	volumes   []corev1.Volume
}

func (o Operator) String() string { return "Deployment " + o.Namespace + "/" + o.Name }

// List returns the operators in a namespace, or in all if that is "". One that is scaled to zero counts.
func List(ctx context.Context, client dynamic.Interface, namespace string) ([]Operator, error) {
	list, err := client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: Selector})
	if err != nil {
		return nil, err
	}
	var operators []Operator
	for _, item := range list.Items {
		var deployment appsv1.Deployment
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &deployment); err != nil {
			return nil, fmt.Errorf("reading Deployment %s/%s: %w", item.GetNamespace(), item.GetName(), err)
		}
		if operator, runs := operatorOf(&deployment); runs && deployment.DeletionTimestamp == nil {
			operators = append(operators, operator)
		}
	}
	return operators, nil
}

func operatorOf(deployment *appsv1.Deployment) (Operator, bool) {
	pod := deployment.Spec.Template.Spec
	// A sidecar may have a subcommand "run" too.
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "knockon" }); i >= 0 {
		pod.Containers = pod.Containers[i : i+1]
	}
	for _, container := range pod.Containers {
		words := slices.Concat(container.Command, container.Args)
		run := slices.Index(words, "run")
		if run < 0 {
			continue
		}
		o := Operator{Namespace: deployment.Namespace, Name: deployment.Name, Env: map[string]string{}, container: container, volumes: pod.Volumes}
		for _, variable := range container.Env {
			switch from := variable.ValueFrom; {
			case from == nil:
				o.Env[variable.Name] = expand(variable.Value, o.Env)
			case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
				o.Env[variable.Name] = deployment.Namespace
			}
		}
		for _, word := range words[run+1:] {
			o.Args = append(o.Args, expand(word, o.Env))
		}
		return o, true
	}
	return Operator{}, false
}

// MayHide reports whether the container could get a variable from somewhere that Env leaves out.
func (o Operator) MayHide(name string) bool {
	_, known := o.Env[name]
	return !known && (len(o.container.EnvFrom) > 0 || slices.ContainsFunc(o.container.Env, func(v corev1.EnvVar) bool { return v.Name == name }))
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) with a variable that is set, and $$ with $.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, set := env[match[2:len(match)-1]]; set {
			return value
		}
		return match
	})
}
