package record

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

const keySize = 32

// A DigestKey is the key of the digests, which is kept in a Secret. Without one, anybody
// who can read a workload could test guesses at its Secrets against the record.
type DigestKey struct {
	Namespace string
	// EnsureNamespace, if set, is called when Namespace turns out not to exist.
	EnsureNamespace decide.Effect

	engine  *controller.Engine
	secrets *watch.Watch
}

// Open watches the Secret, unless the engine does already. An install that never calls it needs no right on Secrets.
func (k *DigestKey) Open(engine *controller.Engine) *DigestKey {
	if k.engine != engine {
		k.engine, k.secrets = engine, engine.Watches.Open(watch.Spec{
			Kind: schema.MustParseKind("Secret"), Namespaces: []string{k.Namespace}, Names: []string{wellknown.DigestKeySecret(engine.Name)},
			Content: watch.Bodies, OwnState: true, Verbs: []string{"create", "patch"},
		})
	}
	return k
}

// digestKey reads the key, so that its loss has every record written anew. If there is none, it returns a new one and
// adds the step that stores it. Of several passes that do so at once, all but one fail with write.ErrStale and write nothing.
func (p *Pass) digestKey() ([]byte, error) {
	k := p.keeper.Key
	name := wellknown.DigestKeySecret(k.engine.Name)
	secret, err := p.Reader.Get(k.secrets, k.Namespace, name, decide.Bookkeeping.Following(schema.NewPath("data", "key")))
	if err != nil {
		return nil, err
	}
	if secret != nil {
		encoded, _, _ := unstructured.NestedString(secret.Object, "data", "key")
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(key) < keySize/2 {
			return nil, fmt.Errorf("the Secret %s/%s has no usable data.key; delete it, and a new one is made", k.Namespace, name)
		}
		return key, nil
	}

	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	// By apply, which RBAC can confine to one name; a create it cannot.
	p.createKey = p.Add(decide.Apply{Watch: k.secrets, Desired: write.Desired{Sensitive: true, Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": k.Namespace, "name": name},
		"immutable": true, "data": map[string]any{"key": base64.StdEncoding.EncodeToString(key)},
	}}}})
	if k.EnsureNamespace != nil {
		p.Add(k.EnsureNamespace, decide.Failed(apierrors.IsNotFound, p.createKey))
		p.createKey.Explain = func(err error) error {
			if apierrors.IsNotFound(err) {
				return errors.Join(err, write.ErrStale) // retried with no Warning, as the namespace is about to be made
			}
			return err
		}
	}
	return key, nil
}

func keyID(key []byte) string {
	if key == nil {
		return ""
	}
	return Digest(key, "key")
}
