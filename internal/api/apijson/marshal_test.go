package apijson_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/api/apijson"
	pb "github.com/delayd/delayd/proto/delayd/v1"
)

var due = time.Date(2030, 1, 2, 15, 4, 5, 0, time.UTC)

func marshal(t *testing.T, m proto.Message) string {
	t.Helper()
	text, err := apijson.Marshal(m)
	require.NoError(t, err)
	return string(text)
}

func TestMarshal(t *testing.T) {
	for want, m := range map[string]proto.Message{
		`{"created":false}`:                 &pb.ScheduleTaskResponse{},
		`{"tasks":[],"next_page_token":""}`: &pb.ListTasksResponse{},
		`{"outcome":"MAYBE_DELIVERED"}`:     &pb.CancelTaskResponse{Outcome: pb.CancelOutcome_MAYBE_DELIVERED},
		`{"outcome":99}`:                    &pb.CancelTaskResponse{Outcome: 99},
		`{"status":0}`:                      &pb.Event{Status: proto.Int32(0)},
		`{"duration":"1h30m"}`:              &pb.Event{Duration: durationpb.New(90 * time.Minute)},
		`{"at":"2030-01-02T15:04:05.000Z"}`: &pb.Event{At: timestamppb.New(due)},
		`{"count":9223372036854775807}`:     &pb.QueueStats_Minute{Count: math.MaxInt64},
		`{"reply":"<b>\"é\" & \u0000\n"}`:   &pb.Event{Reply: proto.String("<b>\"é\" & \x00\n")},
		`{"field":"{","equals":0}`:          &pb.SuccessWhen{Field: "{", Equals: structpb.NewNumberValue(0)},
		`{"url":"","headers":{}}`:           &pb.HttpTarget{},

		`{"url":"?a&b","headers":{"A":"1","B":"2"}}`: &pb.HttpTarget{Url: "?a&b", Headers: map[string]string{"B": "2", "A": "1"}},

		`{"queue":"","id":"","key":"","attempts":0,"content_type":"","last_error":"","history":[]}`: &pb.Task{},
	} {
		assert.Equal(t, want, marshal(t, m))
	}
	_, err := apijson.Marshal(&pb.Queue{MaxRate: math.NaN()})
	assert.ErrorContains(t, err, "NaN")
}

func TestAPayloadIsShownAsJSONOnlyIfItIsJSON(t *testing.T) {
	for _, c := range []struct{ payload, contentType, want string }{
		{`{"n": 1234567890123456789, "s":"<\u00e9>"}`, "", `"payload":{"n": 1234567890123456789, "s":"<\u00e9>"},`},
		{`1.10`, "Application/JSON; charset=utf-8", `"payload":1.10,`},
		{`null`, "application/cloudevents+json", `"payload":null,`},
		{"{}\n", "application/json", "\"payload\":{}\n,"},
		{`12`, "text/plain", `"payload_base64":"MTI=",`},
		{`1,"state":2`, "application/json", `"payload_base64":"MSwic3RhdGUiOjI=",`},
		{"\"\xff\"", "application/json", `"payload_base64":"Iv8i",`},
	} {
		assert.Contains(t, marshal(t, &pb.Task{Payload: []byte(c.payload), ContentType: c.contentType}), c.want)
	}
}

func TestEveryMessageRoundTrips(t *testing.T) {
	for _, kind := range messageTypes(t) {
		for _, m := range samples(kind) {
			text := marshal(t, m)
			back := kind.New().Interface()
			require.NoError(t, apijson.Unmarshal([]byte(text), back), text)
			require.True(t, proto.Equal(m, back), "%s\nbecame %v", text, back)
		}
	}
}

func messageTypes(t testing.TB) []protoreflect.MessageType {
	var kinds []protoreflect.MessageType
	for kind := range protoregistry.GlobalTypes.RangeMessages {
		if kind.Descriptor().ParentFile().Package() == "delayd.v1" {
			kinds = append(kinds, kind)
		}
	}
	require.NotEmpty(t, kinds)
	return kinds
}

// samples returns an empty message, and two with every field set: one with a JSON payload and one with a binary one.
func samples(kind protoreflect.MessageType) []proto.Message {
	return []proto.Message{
		kind.New().Interface(),
		populate(kind.New(), `{"n": 1234567890123456789}`).Interface(),
		populate(kind.New(), "\x00\xff").Interface(),
	}
}

func populate(m protoreflect.Message, payload string) protoreflect.Message {
	switch m.Interface().(type) {
	case *durationpb.Duration:
		return durationpb.New(49*time.Hour + 1).ProtoReflect()
	case *timestamppb.Timestamp:
		return timestamppb.New(due.Add(1)).ProtoReflect()
	case *structpb.Value:
		return structpb.NewStringValue("ok").ProtoReflect()
	}
	sample := func(field protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
		if field.Message() != nil {
			return protoreflect.ValueOf(populate(blank.Message(), payload))
		}
		if field.Name() == "content_type" {
			return protoreflect.ValueOf("application/json")
		}
		return protoreflect.ValueOf(map[protoreflect.Kind]any{
			protoreflect.StringKind: "<\"é\\\n", protoreflect.BytesKind: []byte(payload), protoreflect.BoolKind: true,
			protoreflect.Int32Kind: int32(math.MaxInt32), protoreflect.Int64Kind: int64(1<<53 + 1),
			protoreflect.DoubleKind: 0.1, protoreflect.EnumKind: protoreflect.EnumNumber(2),
		}[field.Kind()])
	}
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(protoreflect.ValueOf("a\"b").MapKey(), sample(field.MapValue(), entries.NewValue()))
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(sample(field, list.NewElement()))
			list.Append(sample(field, list.NewElement()))
		default:
			m.Set(field, sample(field, m.NewField(field)))
		}
	}
	return m
}
