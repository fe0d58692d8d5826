// Package apijson is the JSON of delayd's REST API and command line.
//
// It differs from protojson where people would trip: durations read "30m", a
// payload is JSON rather than base64, and 64-bit integers are numbers. It works
// from descriptors, so a new field needs no code here.
package apijson

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
)

// Marshal writes m with its fields in their declared order. It adds no white
// space, and keeps that of a payload.
func Marshal(m proto.Message) ([]byte, error) {
	e := encoder{inList: m.ProtoReflect().Descriptor().Name() == "ListTasksResponse"}
	e.plain = json.NewEncoder(&e.out)
	e.plain.SetEscapeHTML(false)
	e.message(m.ProtoReflect())
	if e.err != nil {
		return nil, e.err
	}
	return e.out.Bytes(), nil
}

// AlwaysShown reports whether Marshal writes a field even when it is not set.
func AlwaysShown(field protoreflect.FieldDescriptor) bool {
	zeroMeansNone := field.Kind() == protoreflect.EnumKind || IsPayload(field)
	return field.IsList() || !field.HasPresence() && !zeroMeansNone
}

type encoder struct {
	out   bytes.Buffer
	plain *json.Encoder // writes to out
	err   error

	inList bool
}

func (e *encoder) message(m protoreflect.Message) {
	e.out.WriteByte('{')
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) && !AlwaysShown(field) {
			continue
		}
		switch value := m.Get(field); {
		case IsPayload(field):
			e.payload(m, value.Bytes())
		case field.IsList():
			e.key(string(field.Name()))
			e.list(field, value.List())
		case field.IsMap():
			e.key(string(field.Name()))
			e.entries(field.MapValue(), value.Map())
		default:
			e.key(string(field.Name()))
			e.single(field, value)
		}
	}
	e.out.WriteByte('}')
}

func (e *encoder) list(field protoreflect.FieldDescriptor, list protoreflect.List) {
	e.out.WriteByte('[')
	for i := range list.Len() {
		if i > 0 {
			e.out.WriteByte(',')
		}
		e.single(field, list.Get(i))
	}
	e.out.WriteByte(']')
}

func (e *encoder) entries(field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	values := map[string]protoreflect.Value{}
	for key, value := range entries.Range {
		values[key.String()] = value
	}
	e.out.WriteByte('{')
	for _, key := range slices.Sorted(maps.Keys(values)) {
		e.key(key)
		e.single(field, values[key])
	}
	e.out.WriteByte('}')
}

func (e *encoder) single(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.Message() != nil:
		switch m := value.Message().Interface().(type) {
		case *durationpb.Duration:
			e.encode(task.FormatDuration(m.AsDuration()))
		case *timestamppb.Timestamp:
			e.encode(formatTime(m.AsTime()))
		case *structpb.Value:
			e.encode(m.AsInterface())
		default:
			e.message(value.Message())
		}
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) != nil:
		e.encode(field.Enum().Values().ByNumber(value.Enum()).Name())
	default:
		e.encode(value.Interface())
	}
}

func formatTime(t time.Time) string {
	if m := task.MillisOf(t); m.Time().Equal(t) {
		return m.String()
	}
	return t.Format(time.RFC3339Nano)
}

func (e *encoder) key(name string) {
	if !bytes.HasSuffix(e.out.Bytes(), []byte("{")) {
		e.out.WriteByte(',')
	}
	e.encode(name)
	e.out.WriteByte(':')
}

func (e *encoder) encode(value any) {
	if err := e.plain.Encode(value); err != nil {
		e.err = err
		return
	}
	e.out.Truncate(e.out.Len() - 1) // Encode's newline
}
