package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/queue"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// An event's detail is made from a message's JSON, so a new field needs no code here.

const (
	valueSize  = 512
	detailSize = 8 << 10
)

// fields is the values that a message sets, as JSON, by dotted path.
type fields map[string]string

func fieldsOf(m proto.Message) fields {
	encoded, _ := apijson.Marshal(m) // a message that cannot be written has no fields to show
	f := fields{}
	f.add("", encoded)
	for _, told := range []string{"name", "queue", "created_at", "updated_at", "etag"} {
		delete(f, told)
	}
	maps.DeleteFunc(f, func(path, _ string) bool { return strings.HasPrefix(path, "retry_defaults.") }) // they repeat retry's values
	return f
}

func (f fields) add(path string, value json.RawMessage) {
	var object map[string]json.RawMessage
	if path != "pull" && json.Unmarshal(value, &object) == nil { // pull says all by being there
		for name, inner := range object {
			f.add(strings.TrimPrefix(path+"."+name, "."), inner)
		}
	} else if !slices.Contains([]string{"", `""`, "0", "false", "[]"}, string(value)) {
		f[path] = string(value)
	}
}

// each joins what describe says of every field, in order.
func (f fields) each(describe func(path string) string) string {
	var parts []string
	for _, path := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, describe(path))
	}
	return joinDetail(parts...)
}

func (f fields) shown(path string) string { return cut(cmp.Or(f[path], "unset"), valueSize) }

func (f fields) String() string {
	return f.each(func(path string) string { return path + ": " + f.shown(path) })
}

func joinDetail(parts ...string) string {
	return cut(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; "), detailSize)
}

func cut(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// fieldsOfQueue returns a queue as the API shows it, and each value that a mask hides there.
func fieldsOfQueue(q *queue.Queue) (shown, hidden fields) {
	if q == nil {
		return fields{}, fields{}
	}
	stored := func(settings queue.Settings) fields {
		encoded, _ := json.Marshal(settings) // they were read from JSON
		f := fields{}
		f.add("", encoded)
		return f
	}
	hidden, masked := stored(q.Settings), stored(q.Masked())
	maps.DeleteFunc(hidden, func(path, value string) bool { return masked[path] == value })
	return fieldsOf(queueOf(q)), hidden
}

// describeRequest says what a call asks for. A Queue's secrets are bare, so none of its new values is shown.
func describeRequest(request proto.Message, before *queue.Queue) string {
	asked := fieldsOf(request)
	if _, isQueue := request.(*delaydv1.Queue); !isQueue {
		return asked.String()
	}
	old, _ := fieldsOfQueue(before)
	return asked.each(func(path string) string {
		if asked[path] == old[path] {
			return ""
		}
		return path + ": " + old.shown(path) + " -> ?"
	})
}

// describeChange says how a queue differs from what it was. Either may be nil.
func describeChange(before, after *queue.Queue) string {
	old, oldSecrets := fieldsOfQueue(before)
	now, secrets := fieldsOfQueue(after)
	switch {
	case before == nil:
		return joinDetail("created", now.String())
	case after == nil:
		return joinDetail("deleted", old.String())
	}
	all := maps.Clone(old)
	maps.Copy(all, now)
	return all.each(func(path string) string {
		switch {
		case old[path] != now[path]:
			return path + ": " + old.shown(path) + " -> " + now.shown(path)
		case oldSecrets[path] != secrets[path]:
			return path + ": its masked value changed"
		}
		return ""
	})
}

func describeOperation(op *delaydv1.Operation) string {
	asked := fieldsOf(&delaydv1.Operation{Action: op.Action, Filter: op.Filter, By: op.By, MaxMatched: op.MaxMatched, Undoes: op.Undoes, Changed: op.Changed})
	return joinDetail(fmt.Sprintf("operation %s matched %d", op.Id, op.Matched), asked.String())
}
