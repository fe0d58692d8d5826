package apijson_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
	pb "github.com/delayd/delayd/proto/delayd/v1"
)

type schedule = pb.ScheduleTaskRequest

var accepted = map[string]proto.Message{
	"":                                       &schedule{},
	" \r\n":                                  &schedule{},
	"null":                                   &schedule{},
	"\uFEFF{\r\n\t\"id\": \"a\"\r\n}\r\n":    &schedule{Id: "a"},
	`{"\u0069d": "\u0061"}`:                  &schedule{Id: "a"},
	`{"id": 12345678901234567890123}`:        &schedule{Id: "12345678901234567890123"},
	`{"delay": "1h30m", "due_at": null}`:     &schedule{Delay: durationpb.New(90 * time.Minute)},
	`{"delay": "0s"}`:                        &schedule{Delay: durationpb.New(0)},
	`{"dueAt": "2030-01-02T23:04:05+08:00"}`: &schedule{DueAt: timestamppb.New(due)},
	`{"payload": {"a": 1.10,  "a":"\/"} }`:   &schedule{Payload: []byte(`{"a": 1.10,  "a":"\/"}`)},
	`{"payload": null}`:                      &schedule{Payload: []byte(`null`)},
	`{"payload": "text"}`:                    &schedule{Payload: []byte(`"text"`)},
	`{"payload_base64": "+/8="}`:             &schedule{Payload: []byte{0xfb, 0xff}},
	`{"payloadBase64": "-_8"}`:               &schedule{Payload: []byte{0xfb, 0xff}},
	`{"payload": 1, "payload_base64": null}`: &schedule{Payload: []byte(`1`)},

	`{"payload": null, "payload_base64": "MQ=="}`: &schedule{Payload: []byte(`1`)},
	`{"payload_base64": "MQ==", "payload": null}`: &schedule{Payload: []byte(`1`)},

	`{"ids": [1001, "b"], "allowMissing": true}`: &pb.BatchCancelTasksRequest{Ids: []string{"1001", "b"}, AllowMissing: true},
	`{"state": "dead", "page_size": "10"}`:       &pb.ListTasksRequest{State: pb.Task_DEAD, PageSize: 10},
	`{"state": 6, "page_size": 1.0e2}`:           &pb.ListTasksRequest{State: pb.Task_DEAD, PageSize: 100},
	`{"filter": {}, "dry_run": "true"}`:          &pb.BulkRequest{Filter: &pb.TaskFilter{}, DryRun: true},
	`{"headers": {"A": "1", "B": null}}`:         &pb.HttpTarget{Headers: map[string]string{"A": "1"}},
	`{"equals": null}`:                           &pb.SuccessWhen{Equals: structpb.NewNullValue()},
	`{"equals": 200}`:                            &pb.SuccessWhen{Equals: structpb.NewNumberValue(200)},
	"[]":                                         &pb.CancelTaskRequest{},
	`{"http": {"headers": [ ]}, "retry": []}`:    &pb.Queue{Http: &pb.HttpTarget{}, Retry: &pb.RetryPolicy{}},
	`{"max_rate": 0.5}`:                          &pb.Queue{MaxRate: 0.5},
}

func TestUnmarshalTakesJSONAsPeopleTypeIt(t *testing.T) {
	for text, want := range accepted {
		got := populate(want.ProtoReflect().New(), "stale").Interface()
		assert.NoError(t, apijson.Unmarshal([]byte(text), got), text)
		assert.True(t, proto.Equal(want, got), "%s became %v", text, got)
	}
}

func TestUnmarshalNamesTheFieldAndTheMend(t *testing.T) {
	for m, cases := range map[proto.Message]map[string]string{
		&schedule{}: {
			`{"dealy": "30m"}`:                  `dealy: is not a field; did you mean "delay"?`,
			`{"delay_ms": 5}`:                   `delay_ms: is not a field; did you mean "delay"?`,
			`{"ID": "a"}`:                       `ID: is not a field; did you mean "id"?`,
			`{"x\ny": null}`:                    `"x\ny": is not a field; use queue, id, delay, due_at, payload, payload_base64,`,
			`{"delay": 1800}`:                   `delay: "1800" names no unit`,
			`{"delay": {"seconds": 1}}`:         `delay: is an object; give a duration`,
			`{"delay": "1s", "delay": "2s"}`:    `delay: is given twice`,
			`{"due_at": null, "dueAt": null}`:   `due_at: is given twice`,
			`{"due_at": "2030-01-02 15:04:05"}`: `due_at: "2030-01-02 15:04:05" has no time zone`,
			`{"due_at": 1893596645}`:            `due_at: is a number; give an RFC 3339 time`,
			`{"due_at": "0000-01-01T00:00Z"}`:   `due_at: "0000-01-01T00:00Z" is outside the years`,
			`{"id": 1.2e18}`:                    `id: "1.2e18" is not written as an integer`,
			`{"id": true}`:                      `id: is true; give a string`,
			`{"payload_base64": "{}"}`:          `payload_base64: illegal base64 data`,
			`[{"id": "a"}]`:                     `body: is a list; give an object`,
			`{"id": "a"} {"id": "b"}`:           `body: is not JSON at line 1, column 13`,
			"{\n\"id\": \"a\",\n}":              `body: is not JSON at line 3, column 1`,
			`{“id”: 1}`:                         `body: is not JSON at line 1, column 2: invalid character "“"`,
			`{"id": "a"`:                        `body: is not JSON at line 1, column 10: unexpected end`,
			"{\"payload\": \"caf\xe9\"}":        `body: is not UTF-8`,
			"{\x00}\x00":                        `body: is not UTF-8`,

			`{"payload": 1, "payload_base64": "MQ=="}`:        `payload: cannot go with payload_base64`,
			`{"payload_base64": "MQ==", "payload": 1}`:        `payload: cannot go with payload_base64`,
			`{"payload": "hi", "content_type": "text/plain"}`: `payload: is JSON and would be delivered with its quotes`,
		},
		&pb.BatchScheduleTasksRequest{}: {
			`{"tasks": [{}, {"delay": "30"}]}`: `tasks[1].delay: "30" names no unit`,
			`{"tasks": [null]}`:                `tasks[0]: is null; give an object`,
			`{"tasks": {}}`:                    `tasks: is an object; give a list`,
		},
		&pb.Queue{}: {
			`{"retry": {"max_attempts": 1.5}}`:            `retry.max_attempts: "1.5" has a fraction`,
			`{"max_concurrency": 4294967297}`:             `max_concurrency: 4294967297 is too large`,
			`{"max_rate": "NaN"}`:                         `max_rate: is a string; give a plain number`,
			`{"max_rate": 1e999}`:                         `max_rate: "1e999" is too large`,
			`{"paused": "yes"}`:                           `paused: is a string; give true or false`,
			`{"signing_secrets": "whsec_a"}`:              `signing_secrets: is a string; give a list`,
			`{"http": {"headers": {"A": 1}}}`:             `http.headers["A"]: is a number; give a string`,
			`{"http": {"headers": {"A": "1", "A": "2"}}}`: `http.headers["A"]: is given twice`,
		},
		&pb.HttpTarget{}: {
			`{"headers": ["A: 1"]}`: `headers: is a list; give an object`,
			`{"success_when": {"equals": ` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + `}}`:    `success_when.equals: is a list; give a string`,
			`{"success_when": {"equals": ` + strings.Repeat(`{"a":`, 9000) + "1" + strings.Repeat("}", 9002): `success_when.equals: is an object; give a string`,
		},
		&pb.BulkRequest{}:      {`{"filter": []}`: `filter: is a list; give an object`},
		&pb.SuccessWhen{}:      {`{"equals": 9007199254740993}`: `equals: has too many digits`},
		&pb.TaskFilter{}:       {`{"state": "canceled"}`: `state: "canceled" is unknown; use one of SCHEDULED, RUNNING,`, `{"state": ""}`: `state: "" is unknown`},
		&pb.DeliverResponse{}:  {`{"snooze_for": "1s", "never": "no"}`: `never: cannot go with snooze_for`},
		&pb.GetCallerRequest{}: {`{"name": "a"}`: `name: is not a field, and this call takes none`},
	} {
		for text, want := range cases {
			err := apijson.Unmarshal([]byte(text), m)
			if assert.Equal(t, task.InvalidArgument, task.ReasonOf(err), text) {
				assert.True(t, strings.HasPrefix(err.Error(), want), "%s gave %v", text, err)
			}
		}
	}
}

func TestABatchStopsAtItsLimit(t *testing.T) {
	batch := func(n int) []byte { return []byte(`{"ids": [1` + strings.Repeat(",1", n-1) + `]}`) }
	var request pb.BatchCancelTasksRequest
	require.NoError(t, apijson.Unmarshal(batch(task.MaxBatch), &request))
	require.Len(t, request.Ids, task.MaxBatch)
	require.Equal(t, task.LimitExceeded, task.ReasonOf(apijson.Unmarshal(batch(task.MaxBatch+1), &request)))
}

func FuzzUnmarshal(f *testing.F) {
	kinds := messageTypes(f)
	slices.SortFunc(kinds, func(a, b protoreflect.MessageType) int {
		return strings.Compare(string(a.Descriptor().FullName()), string(b.Descriptor().FullName()))
	})
	for i, kind := range kinds {
		text, err := apijson.Marshal(samples(kind)[1])
		require.NoError(f, err)
		f.Add(uint(i), text)
	}
	for text, m := range accepted {
		f.Add(uint(slices.Index(kinds, m.ProtoReflect().Type())), []byte(text))
	}
	f.Fuzz(func(t *testing.T, choice uint, data []byte) {
		kind := kinds[choice%uint(len(kinds))]
		m, back := kind.New().Interface(), kind.New().Interface()
		if err := apijson.Unmarshal(data, m); err != nil {
			require.NotEmpty(t, task.ReasonOf(err), err)
			return
		}
		_, err := proto.Marshal(m)
		require.NoError(t, err, "gRPC cannot carry it")
		text := marshal(t, m)
		require.True(t, json.Valid([]byte(text)), text)
		require.NoError(t, apijson.Unmarshal([]byte(text), back), text)
		if strings.HasSuffix(string(kind.Descriptor().Name()), "Request") { // a reply may lose the space around a payload
			require.True(t, proto.Equal(m, back), text)
		}
	})
}

func FuzzPayloadKeepsItsBytes(f *testing.F) {
	for _, payload := range []string{`{"a": 1}`, "{}\n", " 1", `null`, `"a"`, "\"\xff\"", "\uFEFF{}", `1,"id":"b"`, strings.Repeat("[", 10000) + strings.Repeat("]", 10000)} {
		f.Add([]byte(payload), true)
		f.Add([]byte(payload), false)
	}
	f.Fuzz(func(t *testing.T, payload []byte, isJSON bool) {
		sent := &schedule{Id: "a", Payload: payload}
		if !isJSON {
			sent.ContentType = "text/plain"
		}
		var got schedule
		require.NoError(t, apijson.Unmarshal([]byte(marshal(t, sent)), &got))
		require.True(t, proto.Equal(sent, &got))
	})
}
