package api

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// keptAsTyped are names, of which a space may be a part. Other text is usually pasted, and is trimmed.
var keptAsTyped = []string{"amqp.exchange", "amqp.routing_key", "http.success_when.field"}

// settingsFrom returns the checked settings that a request asks for. Its masked values are those of old, which may be nil.
func settingsFrom(r *delaydv1.Queue, old *queue.Settings) (s queue.Settings, err error) {
	err = copySetting("", reflect.ValueOf(&s), reflect.ValueOf(r))
	s = s.WithDefaults()
	err = cmp.Or(err, s.Unmask(old), s.Check())
	return s, err
}

// queueOf masks the queue's secrets.
func queueOf(q *queue.Queue) *delaydv1.Queue {
	reply := &delaydv1.Queue{Name: q.Name, Paused: q.Paused, CreatedAt: timestampOf(q.CreatedAt), UpdatedAt: timestampOf(q.UpdatedAt), Etag: q.Etag()}
	if q.HoldSince != 0 {
		reply.Hold = &delaydv1.QueueStats_Hold{Since: timestampOf(q.HoldSince), Reason: validText(q.HoldReason)}
	}
	_ = copySetting("", reflect.ValueOf(reply), reflect.ValueOf(q.Masked())) // it refuses only what a request can hold
	return reply
}

// copySetting copies either way between the API's Queue and queue.Settings, whose fields have the same names.
func copySetting(path string, to, from reflect.Value) (err error) {
	if !to.IsValid() || from.IsZero() && from.Kind() != reflect.Struct { // not a setting, or not set
		return nil
	}
	if to.Kind() == reflect.Pointer && to.IsNil() {
		to.Set(reflect.New(to.Type().Elem()))
	}
	switch value := from.Interface().(type) {
	case *durationpb.Duration:
		if value.AsDuration() == 0 { // it must not quietly become the default
			return task.Invalid(path, "cannot be 0s; give a longer one, or leave it out for the default")
		}
		to.SetInt(int64(value.AsDuration()))
		return nil
	case time.Duration:
		to.Set(reflect.ValueOf(durationpb.New(value)))
		return nil
	case *structpb.Value:
		encoded, err := json.Marshal(value.AsInterface())
		to.SetBytes(encoded)
		return err
	case json.RawMessage:
		return json.Unmarshal(value, to.Interface())
	}
	switch to, from = reflect.Indirect(to), reflect.Indirect(from); {
	case from.Kind() == reflect.Struct:
		for field, value := range from.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			twin := to.FieldByNameFunc(func(other string) bool { return field.IsExported() && strings.EqualFold(other, field.Name) })
			err = cmp.Or(err, copySetting(strings.TrimPrefix(path+"."+name, "."), twin, value))
		}
	case from.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			err = cmp.Or(err, copySetting(path, to.Index(i), from.Index(i)))
		}
	case from.Kind() == reflect.Map:
		to.Set(reflect.MakeMap(to.Type()))
		for key, value := range from.Seq2() {
			to.SetMapIndex(key, reflect.ValueOf(strings.TrimSpace(value.String())))
		}
	case from.Kind() == reflect.String && !slices.Contains(keptAsTyped, path):
		to.SetString(strings.TrimSpace(from.String()))
	default:
		to.Set(from.Convert(to.Type()))
	}
	return err
}
