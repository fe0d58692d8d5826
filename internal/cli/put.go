package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/apijson"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// putFlags holds the settings that were named, to be laid over a queue.
type putFlags struct {
	set   *pflag.FlagSet
	queue delaydv1.Queue
	retry delaydv1.RetryPolicy
	grpc  delaydv1.GrpcTarget
	amqp  delaydv1.AmqpTarget

	url, successWhen string
	headers, unset   []string
}

func (a *app) queuePut() *cobra.Command {
	cmd := &cobra.Command{
		Use: "put QUEUE", Short: "Create a queue, or change some of its settings",
		Long: `Create a queue, or change some of its settings, and print what changed.

Unlike the API's PUT, this keeps every setting that you do not name, secrets and
headers included. Only --unset removes one, and a target of another kind
replaces the old target. A new queue needs --url, --grpc-address or --amqp-url.
A URL with another scheme, host or port needs each --header again.`,
		Example: `  delayd queue put order-timeout --url http://127.0.0.1:9000/timeout
  delayd queue put order-timeout --signing-secret "$SECRET" --header "X-Api-Key: $KEY"
  delayd queue put order-timeout --max-rate 200 --max-attempts 20
  delayd queue put order-timeout --unset max-rate --unset header:X-Api-Key`,
	}
	flags := cmd.Flags()
	f := &putFlags{set: flags}
	flags.StringVar(&f.url, "url", "", "deliver by a POST to this `URL`")
	flags.StringArrayVar(&f.headers, "header", nil, "add or change a header of the POST, as `\"Name: value\"`; repeatable")
	flags.StringVar(&f.successWhen, "success-when", "", "also require `FIELD=VALUE` in the JSON reply, such as code=0 or status=ok")
	flags.StringVar(&f.grpc.Address, "grpc-address", "", "deliver by gRPC to this `HOST:PORT`")
	flags.BoolVar(&f.grpc.Tls, "grpc-tls", false, "use TLS to that address")
	flags.StringVar(&f.amqp.Url, "amqp-url", "", "deliver by publishing to the broker at this `URL`")
	flags.StringVar(&f.amqp.Exchange, "amqp-exchange", "", "the exchange's `NAME`")
	flags.StringVar(&f.amqp.RoutingKey, "amqp-routing-key", "", "the routing `KEY`")
	flags.StringArrayVar(&f.queue.SigningSecrets, "signing-secret", nil, "sign with this whsec_ `SECRET` instead of the present ones; repeat it, masked or not, to rotate")
	durationFlag(cmd, &f.queue.Timeout, "timeout", "the `DURATION` allowed for one attempt (10s at first)")
	flags.Int32Var(&f.retry.MaxAttempts, "max-attempts", 0, "a task is DEAD after `N` failed attempts (100 at first)")
	durationFlag(cmd, &f.retry.MinBackoff, "min-backoff", "the `DURATION` before the first retry (1s at first)")
	durationFlag(cmd, &f.retry.MaxBackoff, "max-backoff", "the longest `DURATION` between retries (5m at first)")
	flags.Int32Var(&f.queue.MaxConcurrency, "max-concurrency", 0, "at most `N` attempts in flight on each node (64 at first)")
	flags.Float64Var(&f.queue.MaxRate, "max-rate", 0, "at most `N` attempts a second over all nodes (no limit at first)")
	durationFlag(cmd, &f.queue.Retention, "retention", "keep finished tasks for this `DURATION` (7d at first)")
	flags.BoolVar(&f.queue.DisableHold, "disable-hold", false, "keep sending, and spending retries, while the target is unavailable")
	flags.StringSliceVar(&f.unset, "unset", nil, "return a `SETTING` to its default: a flag's name, or header:Name; repeatable")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		old, err := a.existing(ctx, args[0])
		if err != nil {
			return err
		}
		if old == nil && !f.named("url", "grpc-address", "amqp-url") {
			return fmt.Errorf("there is no queue %q yet; to create it, give --url, --grpc-address or --amqp-url", args[0])
		}
		q := proto.CloneOf(cmp.Or(old, &delaydv1.Queue{Name: args[0], Retry: &delaydv1.RetryPolicy{}}))
		if err := cmp.Or(f.remove(q), f.layTarget(q), f.layLimits(q)); err != nil {
			return err
		}
		err = a.put(ctx, old, q)
		if err != nil && strings.HasPrefix(err.Error(), "http.headers: a masked value") {
			return fmt.Errorf(`%w (with --header "Name: value", or --unset header:Name)`, err)
		}
		return err
	})
}

func (f *putFlags) named(names ...string) bool { return slices.ContainsFunc(names, f.set.Changed) }

func (f *putFlags) remove(q *delaydv1.Queue) error {
	h, amqp := cmp.Or(q.Http, &delaydv1.HttpTarget{}), cmp.Or(q.Amqp, &delaydv1.AmqpTarget{})
	resets := map[string]func(){
		"success-when":     func() { h.SuccessWhen = nil },
		"grpc-tls":         func() { cmp.Or(q.Grpc, &delaydv1.GrpcTarget{}).Tls = false },
		"amqp-exchange":    func() { amqp.Exchange = "" },
		"amqp-routing-key": func() { amqp.RoutingKey = "" },
		"signing-secret":   func() { q.SigningSecrets = nil },
		"timeout":          func() { q.Timeout = nil },
		"max-attempts":     func() { q.Retry.MaxAttempts = 0 },
		"min-backoff":      func() { q.Retry.MinBackoff = nil },
		"max-backoff":      func() { q.Retry.MaxBackoff = nil },
		"max-concurrency":  func() { q.MaxConcurrency = 0 },
		"max-rate":         func() { q.MaxRate = 0 },
		"retention":        func() { q.Retention = nil },
		"disable-hold":     func() { q.DisableHold = false },
	}
	for _, name := range f.unset {
		if header, ok := strings.CutPrefix(name, "header:"); ok {
			removeHeader(h, header)
		} else if reset, ok := resets[name]; ok {
			reset()
		} else {
			return fmt.Errorf("--unset: %q is unknown; use header:Name, %s", name, strings.Join(slices.Sorted(maps.Keys(resets)), ", "))
		}
	}
	return nil
}

func removeHeader(h *delaydv1.HttpTarget, name string) {
	maps.DeleteFunc(h.Headers, func(kept, _ string) bool { return strings.EqualFold(kept, strings.TrimSpace(name)) })
}

func (f *putFlags) layTarget(q *delaydv1.Queue) error {
	switch {
	case f.named("url"):
		q.Http, q.Grpc, q.Amqp = cmp.Or(q.Http, &delaydv1.HttpTarget{}), nil, nil
		q.Http.Url = f.url
	case f.named("grpc-address"):
		q.Http, q.Grpc, q.Amqp = nil, cmp.Or(q.Grpc, &delaydv1.GrpcTarget{}), nil
		q.Grpc.Address = f.grpc.Address
	case f.named("amqp-url"):
		q.Http, q.Grpc, q.Amqp = nil, nil, cmp.Or(q.Amqp, &delaydv1.AmqpTarget{})
		q.Amqp.Url = f.amqp.Url
	}
	if q.Http == nil && f.named("header", "success-when") ||
		q.Grpc == nil && f.named("grpc-address", "grpc-tls") ||
		q.Amqp == nil && f.named("amqp-url", "amqp-exchange", "amqp-routing-key") {
		return errors.New("a queue has one target, and these flags mix kinds; use those of --url, of --grpc-address or of --amqp-url")
	}
	lay(f, "grpc-tls", &cmp.Or(q.Grpc, &f.grpc).Tls, f.grpc.Tls)
	lay(f, "amqp-exchange", &cmp.Or(q.Amqp, &f.amqp).Exchange, f.amqp.Exchange)
	lay(f, "amqp-routing-key", &cmp.Or(q.Amqp, &f.amqp).RoutingKey, f.amqp.RoutingKey)
	if q.Http == nil {
		return nil
	}
	return f.layHTTP(q.Http)
}

func (f *putFlags) layHTTP(h *delaydv1.HttpTarget) error {
	if h.Headers == nil {
		h.Headers = map[string]string{}
	}
	for _, header := range f.headers {
		name, value, _ := strings.Cut(header, ":")
		if strings.TrimSpace(value) == "" {
			return errors.New(`--header: has no value; write it as "Name: value", or remove one with --unset header:Name`)
		}
		removeHeader(h, name)
		h.Headers[strings.TrimSpace(name)] = value
	}
	if !f.named("success-when") {
		return nil
	}
	field, value, _ := strings.Cut(f.successWhen, "=")
	if value = strings.TrimSpace(value); value == "" || value[0] == '=' {
		return errors.New(`--success-when: write it as FIELD=VALUE, such as code=0, status=ok or 'code="0"'`)
	}
	var equals any = value
	if json.Valid([]byte(value)) {
		equals = json.RawMessage(value)
	}
	data, _ := json.Marshal(map[string]any{"field": strings.TrimSpace(field), "equals": equals}) // strings and valid JSON
	h.SuccessWhen = &delaydv1.SuccessWhen{}
	return apijson.Unmarshal(data, h.SuccessWhen)
}

func (f *putFlags) layLimits(q *delaydv1.Queue) error {
	// To the API a zero means the default, which is far from what it says.
	for name, n := range map[string]int32{"max-attempts": f.retry.MaxAttempts, "max-concurrency": f.queue.MaxConcurrency} {
		if f.named(name) && n == 0 {
			return fmt.Errorf("--%s: give 1 or more, or use --unset %[1]s for the default", name)
		}
	}
	if f.named("max-rate") && f.queue.MaxRate == 0 {
		return errors.New("--max-rate: 0 could mean no limit or no attempts; use --unset max-rate, or delayd queue pause")
	}
	lay(f, "signing-secret", &q.SigningSecrets, f.queue.SigningSecrets)
	lay(f, "timeout", &q.Timeout, f.queue.Timeout)
	lay(f, "max-attempts", &q.Retry.MaxAttempts, f.retry.MaxAttempts)
	lay(f, "min-backoff", &q.Retry.MinBackoff, f.retry.MinBackoff)
	lay(f, "max-backoff", &q.Retry.MaxBackoff, f.retry.MaxBackoff)
	lay(f, "max-concurrency", &q.MaxConcurrency, f.queue.MaxConcurrency)
	lay(f, "max-rate", &q.MaxRate, f.queue.MaxRate)
	lay(f, "retention", &q.Retention, f.queue.Retention)
	lay(f, "disable-hold", &q.DisableHold, f.queue.DisableHold)
	return nil
}

// lay sets a setting if its flag was named.
func lay[T any](f *putFlags, flag string, setting *T, value T) {
	if f.named(flag) {
		*setting = value
	}
}
