package stamp

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

const keySize = 32

var keyField = schema.NewPath("data", "key")

// A keyring keeps the key of the digests in a Secret. Without a key, anybody who
// can read a workload could test guesses at its Secrets against the record.
type keyring struct {
	writer          *write.Client
	secrets         *watch.Watch
	namespace, name string
	ensureNamespace func(context.Context) error
	creating        sync.Mutex
}

func openKeyring(engine *controller.Engine, options Options) *keyring {
	k := &keyring{writer: engine.Writer, namespace: options.StateNamespace, name: wellknown.DigestKeySecret(engine.Name), ensureNamespace: options.EnsureStateNamespace}
	k.secrets = engine.Watches.Open(watch.Spec{
		Kind: schema.MustParseKind("Secret"), Namespaces: []string{k.namespace}, Names: []string{k.name},
		Content: watch.Bodies, Verbs: []string{"create", "patch"},
	})
	return k
}

// get returns the key, and makes one if there is none. Whoever uses it depends
// on it, so its loss has every record written anew.
func (k *keyring) get(ctx context.Context, reader *mapping.Reader) ([]byte, error) {
	secret, err := reader.Get(ctx, k.secrets, k.namespace, k.name, keyField)
	if secret == nil && err == nil {
		secret, err = k.create(ctx)
	}
	if err != nil {
		return nil, err
	}
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", "key")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) < keySize/2 {
		return nil, fmt.Errorf("the Secret %s/%s has no usable data.key; delete it, and a new one is made", k.namespace, k.name)
	}
	return key, nil
}

func (k *keyring) create(ctx context.Context) (*unstructured.Unstructured, error) {
	k.creating.Lock()
	defer k.creating.Unlock()
	if secret, err := k.secrets.Get(ctx, k.namespace, k.name); secret != nil || err != nil {
		return secret, err
	}
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	secret := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": k.namespace, "name": k.name},
		"immutable": true, "data": map[string]any{"key": base64.StdEncoding.EncodeToString(key)},
	}}
	// By apply, which RBAC can confine to one name; a create it cannot.
	apply := func() error {
		_, err := k.writer.Apply(ctx, k.secrets, nil, write.Desired{Object: secret.DeepCopy(), Sensitive: true})
		return err
	}
	err := apply()
	if apierrors.IsNotFound(err) && k.ensureNamespace != nil {
		if err = k.ensureNamespace(ctx); err == nil {
			err = apply()
		}
	}
	return secret, err
}

func keyID(key []byte) string {
	if key == nil {
		return ""
	}
	return digest(key, "key")
}
