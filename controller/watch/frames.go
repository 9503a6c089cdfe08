package watch

import (
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime"
)

// directFramer cuts a watch's stream into events. The stock one takes longer
// to find the end of an event than it takes to parse it.
type directFramer struct{ runtime.Framer }

func (directFramer) NewFrameReader(stream io.ReadCloser) io.ReadCloser {
	return &frameReader{Closer: stream, values: jsontext.NewDecoder(stream, lenient)}
}

type frameReader struct {
	io.Closer
	values *jsontext.Decoder
	unread []byte // of the current event
}

// Read gives one event, or io.ErrShortBuffer with as much of it as fits.
func (r *frameReader) Read(into []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.unread, err = r.values.ReadValue(); err != nil {
			return 0, bare(err)
		}
	}
	n = copy(into, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) > 0 {
		return n, io.ErrShortBuffer
	}
	return n, nil
}

// bare takes off what jsontext wraps around the stream's own error, as
// client-go tells an ordinary end from a failure with ==.
func bare(err error) error {
	if located, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = located.Err
	}
	return cmp.Or(errors.Unwrap(err), err)
}
