package watch

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what apimachinery does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// maxNames bounds the names that a parser remembers. Past it, it starts afresh.
const maxNames = 512

// A place is where in a document a value stands, as far as it takes to find managedFields.
type place int

const (
	elsewhere place = iota
	inList
	inObject
	inMetadata
)

// A parser reads JSON into the values of an unstructured object, in one pass.
type parser struct {
	tokens jsontext.Decoder
	// names lets all objects share the bytes of their keys. Values are never kept: one may be a Secret's.
	names map[string]string
}

var parsers = sync.Pool{New: func() any { return &parser{names: map[string]string{}} }}

var errNoObject = errors.New("not one JSON object")

// parseObject agrees with apimachinery's decoder, but skips the managedFields
// of a document that is inObject or inList.
func parseObject(data []byte, at place) (map[string]any, error) {
	p, _ := parsers.Get().(*parser)
	defer parsers.Put(p)
	defer p.tokens.Reset(&bytes.Buffer{})
	p.tokens.Reset(bytes.NewBuffer(data), lenient)

	value, err := p.value(at)
	if err != nil {
		return nil, err
	}
	object, ok := value.(map[string]any)
	if _, err := p.tokens.ReadToken(); !ok || !errors.Is(err, io.EOF) {
		return nil, errNoObject
	}
	return object, nil
}

func (p *parser) value(at place) (any, error) {
	token, err := p.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindBeginObject:
		return p.fields(at)
	case jsontext.KindBeginArray:
		return p.items(at)
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(token.String(), 64)
	case jsontext.KindTrue, jsontext.KindFalse:
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func (p *parser) fields(at place) (map[string]any, error) {
	fields := map[string]any{}
	for p.tokens.PeekKind() != jsontext.KindEndObject {
		name, err := p.name()
		if err != nil {
			return nil, err
		}
		switch {
		case at == inMetadata && name == "managedFields":
			err = p.tokens.SkipValue()
		case at == inObject && name == "metadata":
			fields[name], err = p.value(inMetadata)
		case at == inList && name == "items":
			fields[name], err = p.value(inObject)
		default:
			fields[name], err = p.value(elsewhere)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := p.tokens.ReadToken()
	return fields, err
}

func (p *parser) items(at place) ([]any, error) {
	items := []any{}
	for p.tokens.PeekKind() != jsontext.KindEndArray {
		item, err := p.value(at)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.tokens.ReadToken()
	return items, err
}

func (p *parser) name() (string, error) {
	quoted, err := p.tokens.ReadValue()
	if err != nil {
		return "", err
	}
	name, known := p.names[string(quoted)]
	if !known {
		if len(p.names) == maxNames {
			clear(p.names)
		}
		unquoted, _ := jsontext.AppendUnquote(nil, quoted) // it can only complain of invalid UTF-8, which it mends
		name = string(unquoted)
		p.names[string(quoted)] = name
	}
	return name, nil
}
