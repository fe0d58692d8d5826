package apijson

import (
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// UnmarshalReply is Unmarshal for what a server sent, which may be newer than this program. It passes over
// the fields and enum values that it does not know, and returns the paths of those that held something.
func UnmarshalReply(data []byte, m proto.Message) (unknown []string, err error) {
	err = decoder{passOver: func(path string, value json.RawMessage) {
		if !slices.Contains([]string{`""`, "[]", "0", "false", "null"}, string(value)) {
			unknown = append(unknown, path)
		}
	}}.unmarshal(data, m)
	return unknown, err
}

// namesUnknownValue reports whether an enum field, or a list of them, has a name that this program lacks.
func namesUnknownValue(field protoreflect.FieldDescriptor, value json.RawMessage) bool {
	if field.Enum() == nil {
		return false
	}
	var values []json.RawMessage
	if json.Unmarshal(value, &values) != nil {
		values = []json.RawMessage{value}
	}
	for _, one := range values {
		if one[0] == '"' && field.Enum().Values().ByName(protoreflect.Name(textOf(one))) == nil {
			return true
		}
	}
	return false
}
