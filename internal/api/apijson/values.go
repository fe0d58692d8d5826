package apijson

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
)

// exactFloats is where a float64 starts to skip integers.
const exactFloats = 1 << 53

var (
	integer = regexp.MustCompile(`^-?\d+$`)
	decimal = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?$`)
)

// TakesInteger reports whether a string field may be written as an integer, which keeps its digits.
func TakesInteger(field protoreflect.FieldDescriptor) bool {
	return field.Name() == "id" || field.Name() == "ids"
}

func isAnyValue(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Message().FullName() == "google.protobuf.Value"
}

// decodeSingle reads one value of a field's type. For a message it fills blank.
func (d decoder) decodeSingle(path string, value json.RawMessage, field protoreflect.FieldDescriptor, blank protoreflect.Value) (protoreflect.Value, error) {
	var decoded any
	var err error
	switch field.Kind() {
	case protoreflect.MessageKind:
		return blank, d.decodeNested(path, value, blank.Message())
	case protoreflect.StringKind:
		decoded, err = decodeString(path, value, TakesInteger(field))
	case protoreflect.BytesKind:
		decoded, err = decodeBase64(path, value)
	case protoreflect.BoolKind:
		decoded, err = decodeBool(path, value)
	case protoreflect.EnumKind:
		decoded, err = decodeEnum(path, value, field.Enum().Values())
	case protoreflect.Int32Kind:
		decoded, err = decodeInteger[int32](path, value)
	case protoreflect.Int64Kind:
		decoded, err = decodeInteger[int64](path, value)
	case protoreflect.DoubleKind:
		decoded, err = decodeNumber(path, value)
	default:
		err = task.Invalid(path, "is a %s, which only gRPC can carry", field.Kind())
	}
	if err != nil {
		return blank, err
	}
	return protoreflect.ValueOf(decoded), nil
}

func (d decoder) decodeNested(path string, value json.RawMessage, into protoreflect.Message) error {
	switch m := into.Interface().(type) {
	case *durationpb.Duration:
		if value[0] != '"' && !isNumber(value) {
			return wrongType(path, value, `a duration such as "30m"`)
		}
		length, err := task.ParseDuration(textOf(value))
		if err != nil {
			return task.Invalid(path, "%v", err)
		}
		proto.Merge(m, durationpb.New(length))
	case *timestamppb.Timestamp:
		if value[0] != '"' {
			return wrongType(path, value, `an RFC 3339 time such as "2030-01-02T15:04:05Z"`)
		}
		t, err := task.ParseTime(textOf(value))
		if err != nil {
			return task.Invalid(path, "%v", err)
		}
		if proto.Merge(m, timestamppb.New(t)); !m.IsValid() {
			return task.Invalid(path, "%s is outside the years 1 to 9999; give the real time", task.Quote(textOf(value)))
		}
	case *structpb.Value:
		if value[0] == '{' || value[0] == '[' { // which may also nest deeper than gRPC can carry
			return wrongType(path, value, "a string, number or boolean")
		}
		if protojson.Unmarshal(value, m) != nil {
			return task.Invalid(path, "has a broken escape or too large a number; give a string, number or boolean")
		}
		if integer.Match(value) && strconv.FormatFloat(m.GetNumberValue(), 'f', -1, 64) != string(value) {
			return task.Invalid(path, "has too many digits to keep as a number; put it in quotes")
		}
	default:
		return d.decodeMessage(path, value, into)
	}
	return nil
}

// textOf returns what a string holds, or any other value as it was written.
// So "64" and "true" count as 64 and true, as in a query they must.
func textOf(value json.RawMessage) string {
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func decodeString(path string, value json.RawMessage, orInteger bool) (string, error) {
	switch {
	case value[0] == '"', orInteger && integer.Match(value):
		return textOf(value), nil
	case orInteger && isNumber(value):
		return "", task.Invalid(path, "%s is not written as an integer and may have lost digits; give a string or plain digits", task.Quote(string(value)))
	}
	return "", wrongType(path, value, "a string, in double quotes")
}

func decodeBase64(path string, value json.RawMessage) ([]byte, error) {
	if value[0] != '"' {
		return nil, wrongType(path, value, "a base64 string")
	}
	standard := strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(textOf(value), "=\r\n"))
	data, err := base64.RawStdEncoding.DecodeString(standard)
	if err != nil {
		return nil, task.Invalid(path, "%v; encode the bytes as base64, or send JSON as payload", err)
	}
	return data, nil
}

func decodeBool(path string, value json.RawMessage) (bool, error) {
	truth, err := strconv.ParseBool(textOf(value))
	if err != nil {
		return false, wrongType(path, value, "true or false")
	}
	return truth, nil
}

func decodeEnum(path string, value json.RawMessage, values protoreflect.EnumValueDescriptors) (protoreflect.EnumNumber, error) {
	if isNumber(value) {
		return decodeInteger[protoreflect.EnumNumber](path, value)
	}
	if found := values.ByName(protoreflect.Name(strings.ToUpper(strings.TrimSpace(textOf(value))))); found != nil {
		return found.Number(), nil
	}
	var names []string
	for i := 1; i < values.Len(); i++ { // the first means unset
		names = append(names, string(values.Get(i).Name()))
	}
	return 0, task.Invalid(path, "%s is unknown; use one of %s", task.Quote(textOf(value)), strings.Join(names, ", "))
}

func decodeInteger[T ~int32 | ~int64](path string, value json.RawMessage) (T, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(textOf(value)), 10, 64)
	if err != nil { // perhaps 64.0 or 1e3
		f, err := decodeNumber(path, value)
		if err != nil {
			return 0, err
		}
		if f != math.Trunc(f) || math.Abs(f) >= exactFloats {
			return 0, task.Invalid(path, "%s has a fraction or is too large; give a whole number in range", task.Quote(textOf(value)))
		}
		n = int64(f)
	}
	if int64(T(n)) != n {
		return 0, task.Invalid(path, "%d is too large; give at most %d", n, math.MaxInt32)
	}
	return T(n), nil
}

func decodeNumber(path string, value json.RawMessage) (float64, error) {
	text := strings.TrimSpace(textOf(value))
	if !decimal.MatchString(text) {
		return 0, wrongType(path, value, "a plain number, such as 1000")
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, task.Invalid(path, "%s is too large; give a smaller number", task.Quote(text))
	}
	return f, nil
}
