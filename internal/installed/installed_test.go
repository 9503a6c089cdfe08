package installed

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"
)

func operatorWith(t *testing.T, pod string) (Operator, bool) {
	t.Helper()
	deployment := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "knockon"}}
	if err := yaml.UnmarshalStrict([]byte("{"+pod+"}"), &deployment.Spec.Template.Spec); err != nil {
		t.Fatal(err)
	}
	return operatorOf(&deployment)
}

func TestArgsAreThoseThatTheProcessGets(t *testing.T) {
	for containers, want := range map[string]string{
		`{args: [run, --restarts]}`:                                   "--restarts",
		`{command: [/knockon, run], args: [--restarts]}`:              "--restarts",
		`{name: proxy, args: [run, a]}, {name: knockon, args: [run]}`: "",
		`{args: [version]}`:                                           "no operator",

		`{args: [run, "$(A)", "$$(A)", "$${x}", "${x}", "$(UNSET)"], env: [{name: A, value: a}]}`:                                 "a $(A) ${x} ${x} $(UNSET)",
		`{args: [run, "$(B)"], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: B, value: $(A)}]}`: "ops",
	} {
		got := "no operator"
		if operator, runs := operatorWith(t, "containers: ["+containers+"]"); runs {
			got = strings.Join(operator.Args, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", containers, got, want)
		}
	}
}

func TestFilesAreLaidOutAsInTheContainer(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	client := fake.NewSimpleDynamicClient(scheme, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "files"}, Data: map[string]string{"w": "text"}, BinaryData: map[string][]byte{"b": {0xff}},
	})
	for _, tc := range []struct {
		name, mount, items, wanted string
		want                       map[string]string
	}{
		{"every key", "mountPath: /etc/k", "", "/etc/k/w", map[string]string{"etc/k/w": "text", "etc/k/b": "\xff"}},
		{"chosen keys", "mountPath: /etc/k", "{key: w, path: a/x}", "k/a/x", map[string]string{"etc/k/a/x": "text"}},
		{"one file", "mountPath: /watches, subPath: w", "", "/watches", map[string]string{"watches": "text"}},
		{"one folder", "mountPath: /k, subPath: a", "{key: w, path: a/x}, {key: b, path: ab}", "/k/x", map[string]string{"k/x": "text"}},
		{"nothing above the root", "mountPath: /../..", "{key: w, path: x}", "../../../x", map[string]string{"x": "text"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			operator, _ := operatorWith(t, "containers: [{args: [run], workingDir: /etc, volumeMounts: [{name: v, "+tc.mount+"}]}], "+
				"volumes: [{name: v, configMap: {name: files, items: ["+tc.items+"]}}]")
			dir, got := t.TempDir(), map[string]string{}
			copied, err := operator.CopyFiles(t.Context(), client, dir, tc.wanted)
			if err != nil {
				t.Fatal(err)
			}
			err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				content, err := os.ReadFile(filepath.Join(dir, name))
				got[name] = string(content)
				return err
			})
			if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
				t.Errorf("error %v; (-want +got):\n%s", err, diff)
			}
			if name, _ := filepath.Rel(dir, copied); got[name] != "text" {
				t.Errorf("the copy of %s is said to be %s", tc.wanted, copied)
			}
		})
	}
}
