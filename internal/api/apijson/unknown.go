package apijson

import (
	"encoding/json"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// What a newer server said and this program does not know travels among the
// message's unknown fields, as a key and then a value, so that it survives a clone.
const unknownNumber = protowire.MaxValidNumber

// UnmarshalReply is Unmarshal for what a server sent. It passes over fields and
// enum values that it does not know, and keeps them in m for Marshal to write back.
func UnmarshalReply(data []byte, m proto.Message) error {
	return decoder{keepUnknown: true}.unmarshal(data, m)
}

// Unknown returns the JSON of what UnmarshalReply passed over, by path, outside lists and maps.
func Unknown(m proto.Message) map[string]string {
	found := map[string]string{}
	findUnknown("", m.ProtoReflect(), found)
	return found
}

func findUnknown(prefix string, m protoreflect.Message, found map[string]string) {
	for key, value := range unknownMembers(m) {
		found[prefix+key] = string(value)
	}
	for field, value := range m.Range {
		if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			findUnknown(prefix+field.TextName()+".", value.Message(), found)
		}
	}
}

func keepUnknown(m protoreflect.Message, unknown member) {
	both := append(protowire.AppendString(nil, unknown.key), unknown.value...)
	m.SetUnknown(protowire.AppendBytes(protowire.AppendTag(m.GetUnknown(), unknownNumber, protowire.BytesType), both))
}

func unknownMembers(m protoreflect.Message) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		for raw := m.GetUnknown(); len(raw) > 0; {
			number, _, length := protowire.ConsumeField(raw)
			if number == unknownNumber {
				both, _ := protowire.ConsumeBytes(raw[protowire.SizeTag(number):])
				key, keyLength := protowire.ConsumeString(both)
				if keyLength < 0 || !yield(key, both[keyLength:]) {
					return
				}
			}
			raw = raw[length:]
		}
	}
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
