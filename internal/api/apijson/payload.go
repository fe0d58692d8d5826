package apijson

import (
	"bytes"
	"encoding/json"
	"strings"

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
	// newline. That is harmless in a reply, but would change what a request
	// delivers, and a list's payloads are exported to be sent again.
	changed := (isRequest(m) || e.inList) && len(bytes.TrimSpace(payload)) != len(payload)
	if changed || !task.IsJSONType(contentType(m)) || !task.Embeddable(payload) {
		e.key(PayloadBase64Key)
		e.encode(payload)
		return
	}
	e.key(PayloadKey)
	e.out.Write(payload)
}

// setJSONPayload runs last, when m has its content type and any payload_base64.
func setJSONPayload(path string, payload json.RawMessage, m protoreflect.Message) error {
	field := m.Descriptor().Fields().ByName(PayloadKey)
	switch kind := contentType(m); {
	case m.Has(field) && isNull(payload): // from a client that writes every field
	case m.Has(field):
		return task.Invalid(path, "cannot go with %s; keep one", PayloadBase64Key)
	case payload[0] == '"' && !task.IsJSONType(kind):
		return task.Invalid(path, "is JSON and would be delivered with its quotes, but content_type is %s; send other content as %s",
			task.Quote(kind), PayloadBase64Key)
	default:
		m.Set(field, protoreflect.ValueOfBytes(payload))
	}
	return nil
}

func contentType(m protoreflect.Message) string {
	if field := m.Descriptor().Fields().ByName("content_type"); field != nil {
		return m.Get(field).String()
	}
	return ""
}

func isRequest(m protoreflect.Message) bool {
	return strings.HasSuffix(string(m.Descriptor().Name()), "Request")
}
