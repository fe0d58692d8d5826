package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// listener is a receiver that prints each callback and gives a fixed answer.
type listener struct {
	addr, secret string
	status       int
	snooze       *durationpb.Duration
	never        bool
	verifier     *webhooks.Webhook // nil without a secret

	mu sync.Mutex // keeps a callback's lines together
	printer
}

// callback is what listen prints.
type callback struct {
	ReceivedAt    time.Time       `json:"received_at"`
	Queue         string          `json:"queue"`
	ID            string          `json:"id"`
	Key           string          `json:"key"`
	Attempt       int             `json:"attempt"`
	DueAt         time.Time       `json:"due_at"`
	ContentType   string          `json:"content_type"`
	Payload       json.RawMessage `json:"payload,omitempty"`
	PayloadBase64 []byte          `json:"payload_base64,omitempty"`
	Signature     string          `json:"signature"`
	Status        int             `json:"status"`
}

func listenCommand() *cobra.Command {
	l := &listener{}
	cmd := &cobra.Command{
		Use: "listen", Short: "Print the callbacks of a queue, to try delayd without writing a receiver",
		Long: `Receive HTTP callbacks and print them, to try delayd without writing a receiver.
It answers 200, so a task that it gets has SUCCEEDED: keep real queues away from it.`,
		Example: `  delayd listen
  delayd listen --never        # the task goes DEAD at once
  delayd listen --status 500   # the task is retried
  delayd listen --snooze 10s   # "not yet": it is called again then
  delayd listen --signing-secret "$SECRET"`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			l.out, l.notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
			if err := l.prepare(cmd); err != nil {
				return err
			}
			return l.serve(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&l.addr, "addr", "127.0.0.1:9000", "the `HOST:PORT` to listen on; a port alone is on loopback")
	flags.StringVar(&l.secret, "signing-secret", "", "answer 401 to a callback that is not signed with this whsec_ `SECRET`")
	flags.IntVar(&l.status, "status", http.StatusOK, "answer with this HTTP `STATUS`")
	durationFlag(cmd, &l.snooze, "snooze", "ask to be called again after this `DURATION`")
	flags.BoolVar(&l.never, "never", false, "refuse for good, which makes the task DEAD")
	flags.BoolVar(&l.json, "json", false, "print one JSON object a line")
	cmd.MarkFlagsMutuallyExclusive("snooze", "never")
	return cmd
}

func (l *listener) prepare(cmd *cobra.Command) (err error) {
	switch chosen := cmd.Flags().Changed("status"); {
	case l.status < 200 || l.status > 599:
		return errors.New("--status: give an HTTP status from 200 to 599")
	case l.never && chosen && l.status < 300:
		return errors.New("--status: a 2xx is a success even with --never; give a failure, or leave it out")
	case l.never && !chosen:
		l.status = http.StatusUnprocessableEntity
	case l.snooze != nil && !chosen:
		l.status = http.StatusTooEarly
	}
	if _, err := strconv.Atoi(l.addr); err == nil {
		l.addr = "127.0.0.1:" + l.addr
	}
	if _, _, err := net.SplitHostPort(l.addr); err != nil {
		return errors.New("--addr: give a host and a port, as in 127.0.0.1:9000")
	}
	if !cmd.Flags().Changed("signing-secret") {
		return nil
	}
	key, err := queue.SigningKey(strings.TrimSpace(l.secret))
	if err != nil {
		return fmt.Errorf("--signing-secret: %w", err)
	}
	l.verifier, err = webhooks.NewWebhookRaw(key)
	return err
}

func (l *listener) serve(ctx context.Context) error {
	socket, err := net.Listen("tcp", l.addr)
	if err != nil {
		return fmt.Errorf("%w; choose another --addr", err)
	}
	address, signing := socket.Addr().(*net.TCPAddr), ""
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	if l.verifier != nil {
		signing = ` --signing-secret "$SECRET"`
	}
	l.note("Listening on %s. In another terminal, with delayd serve running:", socket.Addr())
	l.note("  delayd queue put demo --url http://%s/%s", address, signing)
	l.note(`  delayd task schedule demo order-1001 --delay 3s --payload '{"order_id": 1001}'`)
	server := &http.Server{Handler: l, ReadTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, task.MaxPayload))
	if err != nil || r.Method != http.MethodPost || r.Header.Get(webhooks.HeaderWebhookID) == "" {
		http.Error(w, "this is delayd listen, which takes only delayd's callbacks", http.StatusBadRequest)
		return
	}
	c := callback{
		ReceivedAt: time.Now(), Queue: r.Header.Get("Delayd-Queue"), ID: r.Header.Get("Delayd-Task-Id"),
		Key: r.Header.Get(webhooks.HeaderWebhookID), ContentType: r.Header.Get("Content-Type"), Status: l.status,
	}
	// These two only inform, so they stay zero if they are missing.
	c.Attempt, _ = strconv.Atoi(r.Header.Get("Delayd-Attempt"))
	c.DueAt, _ = time.Parse(time.RFC3339, r.Header.Get("Delayd-Due-At"))
	c.Signature = l.signature(r.Header, payload)

	var effect string
	switch {
	case l.verifier != nil && c.Signature != "valid":
		c.Status, effect = http.StatusUnauthorized, "the queue does not sign with this secret"
	case l.snooze != nil:
		w.Header().Set("Delayd-Snooze", task.FormatDuration(l.snooze.AsDuration()))
		effect = "snoozed for " + w.Header().Get("Delayd-Snooze")
	case l.never:
		w.Header().Set("Delayd-Retry", "never")
		effect = "refused for good, so the task is DEAD"
	case l.status >= http.StatusMultipleChoices:
		effect = "a failed attempt"
	default:
		effect = "done"
	}
	if err := l.print(c, payload, effect); err != nil {
		c.Status, effect = http.StatusInternalServerError, err.Error()
	}
	http.Error(w, "delayd listen: "+effect, c.Status)
}

func (l *listener) signature(header http.Header, payload []byte) string {
	switch {
	case header.Get(webhooks.HeaderWebhookSignature) == "":
		return "none"
	case l.verifier == nil:
		return "unchecked"
	case l.verifier.Verify(payload, header) != nil:
		return "invalid"
	default:
		return "valid"
	}
}

func (l *listener) print(c callback, payload []byte, effect string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.json {
		if strings.Contains(c.ContentType, "json") && json.Valid(payload) {
			c.Payload = payload
		} else {
			c.PayloadBase64 = payload
		}
		data, err := json.Marshal(c)
		if err != nil {
			return err
		}
		return l.jsonLine(data)
	}
	l.say("")
	l.say("%s  %s %s, attempt %d, %s after it was due", c.ReceivedAt.Format("15:04:05.000"), c.Queue, c.ID, c.Attempt,
		task.FormatDuration(c.ReceivedAt.Sub(c.DueAt).Round(time.Millisecond)))
	l.table([][]string{
		{"  payload", payloadText(payload)}, {"  key", c.Key}, {"  signature", c.Signature},
		{"  answered", fmt.Sprintf("%d: %s", c.Status, effect)},
	})
	return nil
}
