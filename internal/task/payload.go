package task

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// IsJSONType reports whether a payload's content type, which may be left out, is a kind of JSON.
func IsJSONType(contentType string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	kind = strings.TrimSpace(kind)
	return contentType == "" || strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}

// Embeddable reports whether a payload is JSON that readers will still take
// inside a message: encoding/json gives up at a depth of 10,000.
func Embeddable(payload []byte) bool {
	const deepest, room = 10_000, 16
	if !utf8.Valid(payload) || !json.Valid(payload) {
		return false
	}
	return len(payload) <= deepest-room ||
		json.Valid(slices.Concat(bytes.Repeat([]byte("["), room), payload, bytes.Repeat([]byte("]"), room)))
}
