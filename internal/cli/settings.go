package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// setting is one line of a queue's settings, under its REST name.
type setting struct{ path, value string }

// settingsOf leaves out what is not set.
func settingsOf(q *delaydv1.Queue) (settings []setting) {
	add := func(path string, value any) {
		if text := fmt.Sprint(value); text != "" && text != "0" && text != "false" {
			settings = append(settings, setting{path, text})
		}
	}
	add("http.url", q.Http.GetUrl())
	for _, name := range slices.Sorted(maps.Keys(q.Http.GetHeaders())) {
		add("http.headers."+name, q.Http.Headers[name])
	}
	if when := q.Http.GetSuccessWhen(); when != nil {
		equals, _ := json.Marshal(when.Equals.AsInterface()) // it came as JSON
		add("http.success_when", when.Field+"="+string(equals))
	}
	add("grpc.address", q.Grpc.GetAddress())
	add("grpc.tls", q.Grpc.GetTls())
	add("amqp.url", q.Amqp.GetUrl())
	add("amqp.exchange", q.Amqp.GetExchange())
	add("amqp.routing_key", q.Amqp.GetRoutingKey())
	add("signing_secrets", strings.Join(q.SigningSecrets, " "))
	add("timeout", task.FormatDuration(q.Timeout.AsDuration()))
	add("retry.max_attempts", q.Retry.GetMaxAttempts())
	add("retry.min_backoff", task.FormatDuration(q.Retry.GetMinBackoff().AsDuration()))
	add("retry.max_backoff", task.FormatDuration(q.Retry.GetMaxBackoff().AsDuration()))
	add("max_concurrency", q.MaxConcurrency)
	add("max_rate", q.MaxRate)
	add("retention", task.FormatDuration(q.Retention.AsDuration()))
	add("disable_hold", q.DisableHold)
	newer := apijson.Unknown(q)
	for _, path := range slices.Sorted(maps.Keys(newer)) {
		if value := newer[path]; value != `""` && value != "[]" {
			add(path, value)
		}
	}
	return settings
}

// existing returns the queue, or nil if there is none.
func (a *app) existing(ctx context.Context, name string) (*delaydv1.Queue, error) {
	q := &delaydv1.Queue{}
	err := a.get(ctx, queuePath(name), q)
	if task.ReasonOf(err) == task.QueueNotFound {
		return nil, nil
	}
	return q, err
}

// put stores a queue, and says how it now differs from old, which may be nil.
func (a *app) put(ctx context.Context, old, wanted *delaydv1.Queue) error {
	var q delaydv1.Queue
	if err := a.call(ctx, http.MethodPut, queuePath(wanted.Name), wanted, &q); err != nil {
		return err
	}
	return a.show(&q, func() {
		if old == nil {
			a.say("created %s, which delivers to %s", q.Name, targetText(&q))
			return
		}
		changes := changesBetween(settingsOf(old), settingsOf(&q))
		if len(changes) == 0 && proto.Equal(old.UpdatedAt, q.UpdatedAt) {
			a.say("unchanged %s", q.Name)
			return
		}
		a.say("changed %s", q.Name)
		if len(changes) == 0 {
			changes = []string{"a header's value or a password, which stays masked"}
		}
		for _, change := range changes {
			a.say("  %s", change)
		}
	})
}

func changesBetween(before, after []setting) (changes []string) {
	valueIn := func(settings []setting, path string) string {
		if at := slices.IndexFunc(settings, func(s setting) bool { return s.path == path }); at >= 0 {
			return settings[at].value
		}
		return ""
	}
	for _, s := range before {
		if now := valueIn(after, s.path); now != s.value {
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", s.path, s.value, cmp.Or(now, "(none)")))
		}
	}
	for _, s := range after {
		if valueIn(before, s.path) == "" {
			changes = append(changes, fmt.Sprintf("%s: (none) -> %s", s.path, s.value))
		}
	}
	return changes
}
