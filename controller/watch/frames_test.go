package watch

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"k8s.io/apimachinery/pkg/runtime"
	stockjson "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"
)

// framerInUse is the one that the clients get.
func framerInUse() runtime.Framer {
	return withDirectJSON(dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer, true).SupportedMediaTypes()[0].StreamSerializer.Framer
}

// readFrames reads as client-go does, through a buffer of the given size, until an error.
func readFrames(framer runtime.Framer, stream io.Reader, size int) (frames []string, err error) {
	reader := framer.NewFrameReader(io.NopCloser(stream))
	for frame := ""; ; {
		buffer := make([]byte, size)
		n, err := reader.Read(buffer)
		switch frame += string(buffer[:n]); {
		case err == nil:
			frames, frame = append(frames, frame), ""
		case !errors.Is(err, io.ErrShortBuffer):
			return frames, err
		}
	}
}

func TestAStreamIsCutAndEndsAsWithTheStockFramer(t *testing.T) {
	events := rapid.SampledFrom([]string{
		`{"type":"ADDED","object":{"data":{"a":"}\"{","a":"é\n"},"list":[1,2.5,null]}}`,
		"{\n  \"type\": \"BOOKMARK\"\n}",
		"{\"bad UTF-8\":\"\xff\"}",
		`{"large":"` + strings.Repeat("x", 5000) + `"}`,
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(events, 0, 5).Draw(t, "events"), rapid.SampledFrom([]string{"", "\n", "\r\n"}).Draw(t, "gap"))
		text = text[:len(text)-rapid.IntRange(0, len(text)).Draw(t, "lost bytes")]
		end := rapid.SampledFrom([]error{io.EOF, io.ErrUnexpectedEOF, fmt.Errorf("read: %w", syscall.ECONNRESET)}).Draw(t, "end")
		size, trickles := rapid.IntRange(1, 1024).Draw(t, "buffer"), rapid.Bool().Draw(t, "trickles")
		stream := func() io.Reader {
			whole := io.MultiReader(strings.NewReader(text), iotest.ErrReader(end))
			if trickles {
				return iotest.OneByteReader(whole)
			}
			return whole
		}

		want, wantErr := readFrames(stockjson.Framer, stream(), size)
		got, err := readFrames(framerInUse(), stream(), size)
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) || err != wantErr { //nolint:errorlint // As client-go compares.
			t.Errorf("got %q and %#v, want %q and %#v", got, err, want, wantErr)
		}
	})
}

// A readerFunc is an io.Reader.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

func TestAnEventDoesNotWaitForTheNext(t *testing.T) {
	const event = `{"type":"ADDED"}`
	stream := io.MultiReader(strings.NewReader(event), readerFunc(func([]byte) (int, error) {
		t.Error("read on, which blocks until something else happens in the cluster")
		return 0, io.EOF
	}))
	if n, err := framerInUse().NewFrameReader(io.NopCloser(stream)).Read(make([]byte, 64)); n != len(event) || err != nil {
		t.Errorf("read %d bytes with the error %v, want %d", n, err, len(event))
	}
}

func TestAStreamThatIsNotJSONFails(t *testing.T) {
	frames, err := readFrames(framerInUse(), strings.NewReader(`{}<html>`), 64)
	if len(frames) != 1 || err == nil || !strings.Contains(err.Error(), "invalid character '<'") {
		t.Errorf("got %q and the error %v, want one event and an error that names the character", frames, err)
	}
}

func TestClosingTheFramesClosesTheStream(t *testing.T) {
	stream, server := io.Pipe()
	frames := framerInUse().NewFrameReader(stream)
	if _, direct := frames.(*frameReader); !direct {
		t.Fatalf("the clients read with a %T", frames)
	}
	if err := frames.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := server.Write([]byte("{}")); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the server's next write gave %v, want a closed pipe", err)
	}
}
