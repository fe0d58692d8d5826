package main

import (
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/delayd/delayd/internal/api/apijson"
)

// schemas collects the named schemas that the routes refer to.
type schemas struct {
	byName    map[string]object
	inRequest map[string]bool
}

func newSchemas() *schemas {
	text := func(about string) object { return object{"type": "string", "description": about} }
	detail := object{"type": "object", "required": []string{"@type", "reason", "domain"}, "properties": object{
		"@type":  text("Always type.googleapis.com/google.rpc.ErrorInfo."),
		"reason": text("A stable name for the cause, such as QUEUE_NOT_FOUND."),
		"domain": text("Always delayd."),
	}}
	return &schemas{inRequest: map[string]bool{}, byName: map[string]object{
		"Error": {"type": "object", "required": []string{"code", "message", "details"}, "properties": object{
			"code":    object{"type": "integer", "format": "int32", "description": "The gRPC status code."},
			"message": text("Names the field and the mend. For people: the wording may change."),
			"details": object{"type": "array", "items": detail},
		}},
	}}
}

// finish returns the schemas. Fields that every reply shows are still optional in a request.
func (s *schemas) finish() map[string]object {
	for name := range s.inRequest {
		delete(s.byName[name], "required")
	}
	return s.byName
}

func ref(name string) object { return object{"$ref": "#/components/schemas/" + name} }

// nameOf turns delayd.v1.Task.State into TaskState.
func nameOf(d protoreflect.Descriptor) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())), ".", "")
}

func (s *schemas) message(message *protogen.Message, inRequest bool) object {
	switch message.Desc.FullName() {
	case "google.protobuf.Duration":
		return object{"type": "string", "example": "30m", "description": `A duration, such as "500ms", "1h30m" or "7d".`}
	case "google.protobuf.Timestamp":
		return object{"type": "string", "format": "date-time"}
	case "google.protobuf.Value":
		return object{} // with no type, any value
	}
	name := nameOf(message.Desc)
	if s.byName[name] != nil && (s.inRequest[name] || !inRequest) {
		return ref(name)
	}
	if inRequest {
		s.inRequest[name] = true
	}
	properties := object{}
	schema := describe(object{"type": "object", "properties": properties}, prose(message.Comments))
	s.byName[name] = schema
	var required []protoreflect.Name
	for _, field := range message.Fields {
		key, about := field.Desc.TextName(), prose(field.Comments)
		if apijson.IsPayload(field.Desc) {
			properties[key] = describe(object{"description": "Any JSON value."}, about)
			key, about = apijson.PayloadBase64Key, "Takes the place of payload for content that is not JSON."
		}
		if inRequest && apijson.TakesInteger(field.Desc) {
			about = strings.TrimSpace(about + " An integer is taken as its digits.")
		}
		properties[key] = describe(s.field(field, inRequest), about)
		if apijson.AlwaysShown(field.Desc) {
			required = append(required, field.Desc.Name())
			schema["required"] = required
		}
	}
	return ref(name)
}

func (s *schemas) field(field *protogen.Field, inRequest bool) object {
	switch {
	case field.Desc.IsMap():
		return object{"type": "object", "additionalProperties": s.single(field.Message.Fields[1], inRequest)}
	case field.Desc.IsList():
		return object{"type": "array", "items": s.single(field, inRequest)}
	}
	return s.single(field, inRequest)
}

func (s *schemas) single(field *protogen.Field, inRequest bool) object {
	switch kind := field.Desc.Kind(); kind {
	case protoreflect.MessageKind:
		return s.message(field.Message, inRequest)
	case protoreflect.EnumKind:
		return s.enum(field.Enum)
	case protoreflect.StringKind:
		return object{"type": "string"}
	case protoreflect.BytesKind:
		return object{"type": "string", "format": "byte"}
	case protoreflect.BoolKind:
		return object{"type": "boolean"}
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return object{"type": "integer", "format": kind.String()}
	case protoreflect.DoubleKind:
		return object{"type": "number", "format": "double"}
	default:
		panic("teach apijson and openapigen the type of " + field.Desc.FullName())
	}
}

func (s *schemas) enum(enum *protogen.Enum) object {
	var names []protoreflect.Name
	about := prose(enum.Comments) + "\n"
	for _, value := range enum.Values[1:] { // the first means unset, and is left out
		names = append(names, value.Desc.Name())
		if text := prose(value.Comments); text != "" {
			about += "\n- " + string(value.Desc.Name()) + ": " + text
		}
	}
	name := nameOf(enum.Desc)
	s.byName[name] = describe(object{"type": "string", "enum": names}, strings.TrimSpace(about))
	return ref(name)
}
