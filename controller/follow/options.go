package follow

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// An Option adjusts [New].
type Option func(*settings) error

type settings struct {
	namespaces  []string
	idleTimeout time.Duration
	log         *logr.Logger
}

// WithNamespaces watches namespaced kinds only in these namespaces. A List of
// every namespace then covers just these, and a read of another is an error.
func WithNamespaces(namespaces ...string) Option {
	return func(s *settings) error {
		if len(namespaces) == 0 {
			return errors.New("WithNamespaces needs at least one namespace")
		}
		for _, namespace := range namespaces {
			if !isNamespaceName(namespace) {
				return fmt.Errorf("WithNamespaces: %q is not the name of a namespace", namespace)
			}
		}
		s.namespaces = sets.List(sets.New(namespaces...))
		return nil
	}
}

// WithIdleTimeout sets how long a watch stays open once no key depends on it: between
// one and two timeouts. The default is five minutes.
func WithIdleTimeout(timeout time.Duration) Option {
	return func(s *settings) error {
		if timeout <= 0 {
			return fmt.Errorf("WithIdleTimeout: %s is not positive", timeout)
		}
		s.idleTimeout = timeout
		return nil
	}
}

// WithLogger sets the logger. The default is the one in Start's context, or else klog's.
func WithLogger(log logr.Logger) Option {
	return func(s *settings) error {
		s.log = &log
		return nil
	}
}

func isNamespaceName(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
