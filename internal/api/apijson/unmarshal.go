package apijson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/delayd/delayd/internal/task"
)

// Unmarshal replaces m with the JSON object in data. Blank data is an empty
// object. An error is a *task.Error that starts with the path of the field.
func Unmarshal(data []byte, m proto.Message) error { return decoder{}.unmarshal(data, m) }

type decoder struct {
	passOver func(path string, value json.RawMessage) // if nil, what is unknown is refused
}

func (d decoder) unmarshal(data []byte, m proto.Message) error {
	proto.Reset(m)
	value, err := wellFormed(data)
	if err != nil || len(value) == 0 || isNull(value) {
		return err
	}
	return d.decodeMessage("", value, m.ProtoReflect())
}

// UnmarshalQuery is Unmarshal for a URL's parameters. An empty one is unset.
func UnmarshalQuery(query url.Values, m proto.Message) error {
	proto.Reset(m)
	var members []member
	for _, key := range slices.Sorted(maps.Keys(query)) {
		for _, text := range query[key] {
			value := json.RawMessage("null")
			if text != "" {
				value, _ = json.Marshal(text) // a string always marshals
			}
			members = append(members, member{key, value})
		}
	}
	return decoder{}.decodeMembers("", members, m.ProtoReflect())
}

func (d decoder) decodeMessage(path string, value json.RawMessage, m protoreflect.Message) error {
	members, err := membersOf(cmp.Or(path, wholeBody), value)
	if err != nil {
		return err
	}
	if path != "" {
		path += "."
	}
	return d.decodeMembers(path, members, m)
}

func (d decoder) decodeMembers(prefix string, members []member, m protoreflect.Message) error {
	seen := map[string]bool{}
	var jsonPayload []byte
	for _, member := range members {
		field, name := findField(m.Descriptor(), member.key)
		if d.passOver != nil && (field == nil || namesUnknownValue(field, member.value)) {
			d.passOver(prefix+member.key, member.value)
			continue
		}
		if field == nil {
			return unknownField(prefix, member.key, m.Descriptor())
		}
		path := prefix + name
		if seen[name] {
			return task.Invalid(path, "is given twice; keep one")
		}
		seen[name] = true
		if name == PayloadKey {
			jsonPayload = member.value
			continue
		}
		if isNull(member.value) && !isAnyValue(field) {
			continue
		}
		if oneof := field.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
			return task.Invalid(path, "cannot go with %s; keep one", m.WhichOneof(oneof).Name())
		}
		var err error
		switch {
		case field.IsList():
			err = d.decodeList(path, member.value, m, field)
		case field.IsMap():
			err = d.decodeMap(path, member.value, field.MapValue(), m.Mutable(field).Map())
		default:
			var value protoreflect.Value
			if value, err = d.decodeSingle(path, member.value, field, m.NewField(field)); err == nil {
				m.Set(field, value)
			}
		}
		if err != nil {
			return err
		}
	}
	if jsonPayload != nil {
		return setJSONPayload(prefix+PayloadKey, jsonPayload, m)
	}
	return nil
}

func (d decoder) decodeList(path string, value json.RawMessage, m protoreflect.Message, field protoreflect.FieldDescriptor) error {
	if value[0] != '[' {
		return wrongType(path, value, "a list, in [ ]")
	}
	list := m.Mutable(field).List()
	items := json.NewDecoder(bytes.NewReader(value))
	if _, err := items.Token(); err != nil {
		return err
	}
	for items.More() {
		// Checked here too, because 4 MiB of "{}," would become a million messages.
		if list.Len() == task.MaxBatch && isRequest(m) {
			return task.Refuse(task.LimitExceeded, "%s: has over 1,000 items; split the batch", path)
		}
		var item json.RawMessage
		if err := items.Decode(&item); err != nil {
			return err
		}
		element, err := d.decodeSingle(fmt.Sprintf("%s[%d]", path, list.Len()), item, field, list.NewElement())
		if err != nil {
			return err
		}
		list.Append(element)
	}
	return nil
}

func (d decoder) decodeMap(path string, value json.RawMessage, field protoreflect.FieldDescriptor, entries protoreflect.Map) error {
	members, err := membersOf(path, value)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, member := range members {
		path := path + "[" + task.Quote(member.key) + "]"
		if seen[member.key] {
			return task.Invalid(path, "is given twice; keep one")
		}
		seen[member.key] = true
		if isNull(member.value) {
			continue
		}
		entry, err := d.decodeSingle(path, member.value, field, entries.NewValue())
		if err != nil {
			return err
		}
		entries.Set(protoreflect.ValueOfString(member.key).MapKey(), entry)
	}
	return nil
}

// findField returns the field that a snake_case or camelCase key means, and the key in snake_case.
func findField(message protoreflect.MessageDescriptor, key string) (protoreflect.FieldDescriptor, string) {
	fields := message.Fields()
	if key == PayloadBase64Key || key == "payloadBase64" {
		return fields.ByName(PayloadKey), PayloadBase64Key
	}
	if field := cmp.Or(fields.ByTextName(key), fields.ByJSONName(key)); field != nil {
		return field, field.TextName()
	}
	return nil, ""
}

func unknownField(prefix, key string, message protoreflect.MessageDescriptor) error {
	var names []string
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		names = append(names, field.TextName())
		if IsPayload(field) {
			names = append(names, PayloadBase64Key)
		}
	}
	path := prefix + key
	if !plainKey.MatchString(key) {
		path = prefix + task.Quote(key)
	}
	if len(names) == 0 {
		return task.Invalid(path, "is not a field, and this call takes none; leave it out")
	}
	if name := nearest(key, names); name != "" {
		return task.Invalid(path, "is not a field; did you mean %q?", name)
	}
	return task.Invalid(path, "is not a field; use %s", strings.Join(names, ", "))
}

// nearest returns the name that key misspells or extends, as "delay_ms" does "delay", if there is one.
func nearest(key string, names []string) string {
	key = strings.ToLower(key[:min(len(key), 64)])
	distance := func(name string) int { return levenshtein.ComputeDistance(key, name) }
	near := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return distance(name) > min(2, len(name)/2) && !strings.HasPrefix(key, name)
	})
	if len(near) == 0 {
		return ""
	}
	return slices.MinFunc(near, func(a, b string) int { return distance(a) - distance(b) })
}
