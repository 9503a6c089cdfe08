package expr

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/interpreter"
)

// ErrMissing marks the failure of an expression that reads a field or element that is not there.
var ErrMissing = errors.New("missing value")

// classes maps phrases in CEL's messages to messages of ours. CEL has no error types to go by.
var classes = []struct{ phrase, message string }{
	{"no such overload", "a function or operator got a value of the wrong type"},
	{"type conversion error", "a value cannot be converted to that type"},
	{"by zero", "division by zero"},
	{"overflow", "a number is out of range"},
	{"base64", "a value is not valid base64"},
	{"UTF-8", "a value is not valid UTF-8"},
	{"regexp", "a regular expression is not valid"},
	{"timestamp", "a value is not a valid timestamp"},
	{"out of range", "an index is out of range"},
	{"iterable", "a value is not a list or map"},
	{"comprehension range", "a value is not a list or map"},
	{"unsupported index", "a list was read as if it were a map"},
	{"already exists", "a map gets the same key twice"},
}

// redact replaces CEL's error, which may quote data, with its class. A missing key is named
// only if the expression itself spells it out.
func (p *program) redact(err error) error {
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return errCallCost
	}
	if errors.Is(err, errOutput) {
		return errOutput
	}
	message := err.Error()
	key, noKey := strings.CutPrefix(message, "no such key: ")
	switch {
	case noKey && p.words[key]:
		return fmt.Errorf("%w: no such key %q", ErrMissing, key)
	case noKey:
		return fmt.Errorf("%w: no such key", ErrMissing)
	case strings.HasPrefix(message, "index out of bounds"):
		return fmt.Errorf("%w: the list has no such element", ErrMissing)
	case strings.HasPrefix(message, "optional.none() dereference"):
		return fmt.Errorf("%w: the optional is empty", ErrMissing)
	}
	for _, class := range classes {
		if strings.Contains(message, class.phrase) {
			return errors.New(class.message)
		}
	}
	return errors.New("a function refused its arguments")
}
