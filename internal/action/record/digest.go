package record

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
)

// Digest is 72 bits of an HMAC of value. With a nil key it hides nothing.
func Digest(key []byte, value any) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(encode(value)))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:9])
}

// Checksum is the value of the label that goes with a record's text, and empty for no record.
func Checksum(text string) string {
	if text == "" {
		return ""
	}
	return "s" + Digest(nil, text) + "0" // a label's value must begin and end with a letter or digit
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // Records and decoded objects always encode.
	return string(encoded)
}

// Without drops keys from the map at path, and with them the maps that this leaves empty. It copies only what it alters.
func Without(m map[string]any, drop func(string, any) bool, path ...string) map[string]any {
	m = maps.Clone(m)
	if len(path) == 0 {
		maps.DeleteFunc(m, drop)
		return m
	}
	if inner, ok := m[path[0]].(map[string]any); ok {
		if inner = Without(inner, drop, path[1:]...); len(inner) > 0 {
			m[path[0]] = inner
		} else {
			delete(m, path[0])
		}
	}
	return m
}
