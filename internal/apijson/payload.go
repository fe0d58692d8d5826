package apijson

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/delayd/delayd/internal/task"
)

// The two JSON names of a payload field.
const (
	PayloadKey       = "payload"
	PayloadBase64Key = "payload_base64"
)

// IsPayload reports whether a field holds a task's payload.
func IsPayload(field protoreflect.FieldDescriptor) bool {
	return field.Kind() == protoreflect.BytesKind && field.Name() == PayloadKey
}

func (e *encoder) payload(m protoreflect.Message, payload []byte) {
	// A reader drops the white space around a value, such as a file's last
	// newline. That is harmless in a reply, but would change what a request delivers.
	changed := isRequest(m) && len(bytes.TrimSpace(payload)) != len(payload)
	if changed || !isJSONType(contentType(m)) || !utf8.Valid(payload) || !json.Valid(payload) {
		e.key(PayloadBase64Key)
		e.encode(payload)
		return
	}
	e.key(PayloadKey)
	e.out.Write(payload)
}

// checkPayloadType refuses a JSON string that is labelled as something else:
// its sender hardly wants the quotes delivered.
func checkPayloadType(path string, m protoreflect.Message, payload []byte) error {
	if kind := contentType(m); payload[0] == '"' && !isJSONType(kind) {
		return task.Invalid(path, "is JSON and would be delivered with its quotes, but content_type is %s; send other content as %s",
			task.Quote(kind), PayloadBase64Key)
	}
	return nil
}

func contentType(m protoreflect.Message) string {
	if field := m.Descriptor().Fields().ByName("content_type"); field != nil {
		return m.Get(field).String()
	}
	return ""
}

func isJSONType(contentType string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	kind = strings.TrimSpace(kind)
	return contentType == "" || strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}

func isRequest(m protoreflect.Message) bool {
	return strings.HasSuffix(string(m.Descriptor().Name()), "Request")
}
