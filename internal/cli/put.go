package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) queuePut() *cobra.Command {
	cmd := &cobra.Command{
		Use: "put QUEUE", Short: "Create a queue, or change some of its settings",
		Long: `Create a queue, or change some of its settings, and print what changed.

Unlike the API's PUT, this keeps every setting that you do not name, secrets and
headers included. Only --unset removes one, and a target of another kind
replaces the old target. A new queue needs --url, --grpc-address, --amqp-url or --pull.
A URL with another scheme, host or port needs each --header again.`,
		Example: `  delayd queue put order-timeout --url http://127.0.0.1:9000/timeout
  delayd queue put order-timeout --signing-secret "$SECRET" --header "X-Api-Key: $KEY"
  delayd queue put order-timeout --max-rate 200 --max-attempts 20
  delayd queue put order-timeout --unset max-rate --unset header:X-Api-Key`,
	}
	given := map[string][]string{}
	for _, s := range settings {
		define := cmd.Flags().Func
		if s.isSwitch() {
			define = cmd.Flags().BoolFunc
		}
		define(s.flag, s.help, func(text string) error {
			given[s.flag] = append(given[s.flag], text)
			return nil
		})
	}
	unset := cmd.Flags().StringSlice("unset", nil, "Return a `SETTING` to its default: a flag's name, or header:Name. Repeatable.")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		err := a.changeQueue(ctx, args[0], func(old *delaydv1.Queue) (*delaydv1.Queue, error) {
			if old == nil && !slices.ContainsFunc(settings, func(s setting) bool { return s.choosesTarget() && given[s.flag] != nil }) {
				return nil, fmt.Errorf("there is no queue %q yet; to create it, give --url, --grpc-address, --amqp-url or --pull", args[0])
			}
			q, wanted := objectOf(cmp.Or(old, &delaydv1.Queue{Name: args[0]})), &delaydv1.Queue{}
			if err := cmp.Or(remove(q, *unset), lay(q, given)); err != nil {
				return nil, err
			}
			data, _ := json.Marshal(q) // strings and valid JSON
			return wanted, apijson.Unmarshal(data, wanted)
		})
		if err != nil && strings.HasPrefix(err.Error(), "http.headers: a masked value") {
			return fmt.Errorf(`%w (with --header "Name: value", or --unset header:Name)`, err)
		}
		return err
	})
}

// remove takes the settings with these flags out of q.
func remove(q object, flags []string) error {
	removable := map[string]setting{}
	for _, s := range settings {
		if !s.choosesTarget() && !s.IsMap() {
			removable[s.flag] = s
		}
	}
	for _, flag := range flags {
		s, known := removable[flag]
		header, isHeader := strings.CutPrefix(flag, "header:")
		switch {
		case !known && !isHeader:
			return fmt.Errorf("--unset: %q is unknown; use header:Name, %s", flag, strings.Join(slices.Sorted(maps.Keys(removable)), ", "))
		case isHeader && q["http"] != nil:
			removeHeader(part(part(q, "http"), "headers"), header)
		case known && (s.group == "" || q[s.group] != nil):
			delete(part(q, s.group), s.TextName())
		}
	}
	return nil
}

// lay puts what the flags were given into q. A target of another kind replaces the old one.
func lay(q object, given map[string][]string) error {
	if given["retry-schedule"] != nil {
		delete(part(q, "retry"), "max_attempts") // unless it is given too, the new list sets it
	}
	var target string
	for _, s := range settings {
		if given[s.flag] == nil {
			continue
		}
		if s.target() != "" {
			target = cmp.Or(target, s.target())
			if target != s.target() || q[target] == nil && !s.choosesTarget() {
				return errors.New("a queue has one target, and these flags mix kinds; use those of --url, of --grpc-address, of --amqp-url or of --pull")
			}
		}
		if s.group == "retry" {
			delete(part(q, "retry_defaults"), s.TextName()) // it is now given, even if its value stays
		}
		if err := s.set(part(q, s.group), given[s.flag]); err != nil {
			return err
		}
	}
	for _, s := range settings {
		if target != "" && s.target() != target {
			delete(q, s.target())
		}
	}
	return nil
}

// putRounds bounds the tries of a change. Each one that fails means that somebody else's was made.
const putRounds = 20

// changeQueue stores what change makes of the queue, which is nil if there is none. It starts again if another change comes between.
func (a *app) changeQueue(ctx context.Context, name string, change func(old *delaydv1.Queue) (*delaydv1.Queue, error)) error {
	for range putRounds {
		old := &delaydv1.Queue{}
		unknown, err := a.exchange(ctx, http.MethodGet, queuePath(name), nil, old)
		switch {
		case task.ReasonOf(err) == task.QueueNotFound:
			old = nil
		case err != nil:
			return err
		case len(unknown) > 0:
			return fmt.Errorf("queue %s has %s, which this program does not know and would drop; use the server's version of delayd", name, strings.Join(unknown, " and "))
		}
		wanted, err := change(old)
		if err != nil {
			return err
		}
		wanted.IfEtag = new(old.GetEtag())
		err = a.put(ctx, old, wanted)
		if task.ReasonOf(err) != task.QueueChanged {
			return err
		}
	}
	return task.Refuse(task.QueueChanged, "queue %s keeps changing under this command, which changed nothing; run it again", name)
}

// put stores a queue, and says how it now differs from old, which may be nil.
func (a *app) put(ctx context.Context, old, wanted *delaydv1.Queue) error {
	var q delaydv1.Queue
	if err := a.call(ctx, http.MethodPut, queuePath(wanted.Name), wanted, &q); err != nil {
		return err
	}
	created, changed := "created", "changed"
	if wanted.GetDryRun() {
		created, changed = "would create", "would change"
	}
	return a.show(&q, func() {
		if old == nil {
			a.say("%s %s, which delivers to %s", created, q.Name, targetText(&q))
			return
		}
		changes := changesBetween(old, &q)
		if len(changes) == 0 && old.Etag == q.Etag {
			a.say("unchanged %s", q.Name)
			return
		}
		a.say("%s %s", changed, q.Name)
		if len(changes) == 0 && !proto.Equal(old.RetryDefaults, q.RetryDefaults) {
			changes = []string{"which of the retry settings follow their defaults"}
		} else if len(changes) == 0 {
			changes = []string{"a header's value, a password or a value in the URL's query, which stays masked"}
		}
		for _, change := range changes {
			a.say("  %s", change)
		}
	})
}

func changesBetween(old, q *delaydv1.Queue) (changes []string) {
	oldPaths, before := textsOf(old)
	paths, after := textsOf(q)
	added := slices.DeleteFunc(paths, func(path string) bool { return before[path] != "" })
	for _, path := range append(oldPaths, added...) {
		if before[path] != after[path] {
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", path, cmp.Or(before[path], "(none)"), cmp.Or(after[path], "(none)")))
		}
	}
	return changes
}
