package queue

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// MaxTimeout is the longest that an attempt, or an extension of its lease, may be given.
	MaxTimeout = 30 * time.Minute

	secretPrefix = "whsec_"
	maxSettings  = 16 << 10 // bytes of URL, headers and the like
)

// Settings is what PutQueue sets. Its fields have the names of those in queue.proto, and its JSON form is stored.
type Settings struct {
	HTTP           *HTTPTarget   `json:"http,omitempty"`
	GRPC           *GRPCTarget   `json:"grpc,omitempty"`
	AMQP           *AMQPTarget   `json:"amqp,omitempty"`
	Pull           *PullTarget   `json:"pull,omitempty"`
	SigningSecrets []string      `json:"signing_secrets,omitempty"`
	Timeout        time.Duration `json:"timeout_ns"`
	Retry          task.Retry    `json:"retry"`
	MaxConcurrency int           `json:"max_concurrency"`
	MaxRate        float64       `json:"max_rate,omitempty"`
	Retention      time.Duration `json:"retention_ns"`
	DisableHold    bool          `json:"disable_hold,omitempty"`
	ExpireAfter    time.Duration `json:"expire_after_ns,omitempty"`
	Exact          bool          `json:"exact,omitempty"`
	Fair           bool          `json:"fair,omitempty"`
	MaxBatch       int           `json:"max_batch,omitempty"` // 0 for a request to each task

	RetryDefaults *RetryDefaults `json:"retry_defaults,omitempty"`
}

// HTTPTarget delivers by a POST.
type HTTPTarget struct {
	URL         string            `json:"url"`
	Headers     map[string]string `json:"headers,omitempty"`
	SuccessWhen *SuccessWhen      `json:"success_when,omitempty"`
}

// SuccessWhen is what a reply must hold to count as a success: a JSON field, or else a whole body.
type SuccessWhen struct {
	Field  string          `json:"field,omitempty"`
	Equals json.RawMessage `json:"equals,omitempty"`
	Body   string          `json:"body,omitempty"` // with no white space around it
}

// GRPCTarget delivers by calling CallbackService.
type GRPCTarget struct {
	Address string `json:"address"`
	TLS     bool   `json:"tls,omitempty"`
}

// AMQPTarget delivers by publishing a message.
type AMQPTarget struct {
	URL        string `json:"url"`
	Exchange   string `json:"exchange,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`
}

// PullTarget leaves it to workers to come for the tasks.
type PullTarget struct{}

// Lease returns how long a claim on one of the queue's tasks lasts.
func (s *Settings) Lease() time.Duration {
	if s.Pull != nil {
		return s.Timeout
	}
	return s.Timeout + task.LeaseMargin
}

// Equal reports whether two settings would be stored alike.
func (s *Settings) Equal(other *Settings) bool {
	a, errA := json.Marshal(s)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && string(a) == string(b)
}

// Check refuses settings that cannot work. Its messages show no secret.
func (s *Settings) Check() error {
	for i, secret := range s.SigningSecrets {
		if _, err := SigningKey(secret); err != nil {
			return task.Invalid("signing_secrets["+strconv.Itoa(i)+"]", "%v", err)
		}
	}
	for i, wait := range s.Retry.Schedule {
		if err := checkRange("retry.schedule["+strconv.Itoa(i)+"]", wait, time.Millisecond, 30*task.Day, task.FormatDuration); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.checkTarget(),
		s.checkBatch(),
		checkRange("retry.schedule (how many)", len(s.Retry.Schedule), 0, 100, strconv.Itoa),
		checkRange("expire_after", cmp.Or(s.ExpireAfter, time.Second), time.Second, task.MaxDelay, task.FormatDuration),
		checkRange("signing_secrets (how many)", len(s.SigningSecrets), 0, 5, strconv.Itoa),
		checkRange("timeout", s.Timeout, time.Millisecond, MaxTimeout, task.FormatDuration),
		checkRange("retry.max_attempts", s.Retry.MaxAttempts, 1, 1_000_000, strconv.Itoa),
		checkRange("retry.min_backoff", s.Retry.MinBackoff, time.Millisecond, 30*task.Day, task.FormatDuration),
		checkRange("retry.max_backoff", s.Retry.MaxBackoff, s.Retry.MinBackoff, 30*task.Day, task.FormatDuration),
		checkRange("max_concurrency", s.MaxConcurrency, 1, 10_000, strconv.Itoa),
		checkRange("max_rate", cmp.Or(s.MaxRate, 1), 0.001, 1_000_000, func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }),
		checkRange("retention", s.Retention, time.Second, task.MaxDelay, task.FormatDuration),
	)
}

func checkRange[T cmp.Ordered](field string, value, least, most T, format func(T) string) error {
	if value >= least && value <= most {
		return nil
	}
	return task.Invalid(field, "is %s; give a value from %s to %s", format(value), format(least), format(most))
}

func (s *Settings) checkTarget() error {
	given := slices.DeleteFunc([]bool{s.HTTP != nil, s.GRPC != nil, s.AMQP != nil, s.Pull != nil}, func(is bool) bool { return !is })
	switch {
	case len(given) != 1:
		return task.Invalid("http, grpc, amqp, pull", `exactly one target is required, as in {"http": {"url": "http://localhost:9000/timeout"}}`)
	case s.HTTP != nil:
		return s.HTTP.check()
	case s.GRPC != nil:
		host, port, err := net.SplitHostPort(s.GRPC.Address)
		if err != nil || host == "" || strings.ContainsAny(host+port, "/@ ") {
			return task.Invalid("grpc.address", `must be a host and a port, as in "stock:9000"`)
		}
		return checkPort("grpc.address", port)
	case s.AMQP != nil:
		if s.AMQP.Exchange == "" && s.AMQP.RoutingKey == "" {
			return task.Invalid("amqp", "needs an exchange, or a routing_key that names a queue")
		}
		return cmp.Or(
			CheckURL("amqp.url", s.AMQP.URL, "amqp", "amqps"),
			s.AMQP.CheckTLSOptions(),
			checkRange("amqp.exchange (its length)", len(s.AMQP.Exchange), 0, 255, strconv.Itoa),
			checkRange("amqp.routing_key (its length)", len(s.AMQP.RoutingKey), 0, 255, strconv.Itoa),
		)
	default:
		return nil
	}
}

// checkBatch refuses batches to a target whose reply cannot give a result for each task.
func (s *Settings) checkBatch() error {
	switch {
	case s.MaxBatch == 0:
		return nil
	case s.AMQP != nil:
		return task.Invalid("max_batch", "an AMQP target gets one message for each task; remove max_batch, or use an HTTP or gRPC target")
	case s.Pull != nil:
		return task.Invalid("max_batch", "workers that pull say for themselves how many tasks they take; remove max_batch")
	case s.HTTP != nil && s.HTTP.SuccessWhen != nil:
		return task.Invalid("max_batch", "the reply to a batch has a result for each task, so http.success_when cannot apply; remove one of the two")
	}
	return checkRange("max_batch", s.MaxBatch, 2, 1000, strconv.Itoa)
}

// reservedHeaders are set by delayd or by the transport; a trailing dash stands for a family.
var reservedHeaders = []string{
	"Webhook-", "Delayd-", "Idempotency-Key", "Traceparent", "Content-Type", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade",
}

func (h *HTTPTarget) check() error {
	size, seen := 0, map[string]bool{}
	for name, value := range h.Headers {
		canonical := textproto.CanonicalMIMEHeaderKey(name)
		switch {
		case name == "" || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }):
			return task.Invalid("http.headers", "%s is not a header name; use letters, digits and dashes", task.Quote(name))
		case !task.IsHeaderValue(value):
			return task.Invalid("http.headers", "the value of %s has a line break or another control character; remove it", task.Quote(name))
		case seen[canonical]:
			return task.Invalid("http.headers", "%s is given twice, in different case; keep one", task.Quote(canonical))
		case slices.ContainsFunc(reservedHeaders, func(r string) bool {
			return canonical == r || strings.HasSuffix(r, "-") && strings.HasPrefix(canonical, r)
		}):
			return task.Invalid("http.headers", "%s is set by delayd; remove it (a task's content_type sets Content-Type)", task.Quote(name))
		}
		size, seen[canonical] = size+len(name)+len(value), true
	}
	if when := h.SuccessWhen; when != nil {
		byField := when.Field != "" && len(when.Equals) > 0 && !strings.ContainsRune("{[n", rune(when.Equals[0])) && when.Body == ""
		byBody := when.Body != "" && when.Field == "" && len(when.Equals) == 0
		if !byField && !byBody {
			return task.Invalid("http.success_when", `needs a field, and a string, number or boolean that it equals, as in {"field": "code", "equals": 0}; `+
				`or only a body, as in {"body": "success"}`)
		}
		size += len(when.Field) + len(when.Equals) + len(when.Body)
	}
	if size > maxSettings {
		return task.Refuse(task.LimitExceeded, "http: headers and success_when are %d bytes; shorten them to 16 KiB", size)
	}
	return CheckURL("http.url", h.URL, "http", "https")
}

// SigningKey decodes a Standard Webhooks secret.
func SigningKey(secret string) ([]byte, error) {
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) < 16 || len(key) > 256 {
		return nil, errors.New(`must be "whsec_" and 16 to 256 random bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)`)
	}
	return key, nil
}
