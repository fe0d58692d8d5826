package cli

import (
	"context"
	"errors"
	"fmt"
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

func listenCommand() *cobra.Command {
	l := &listener{}
	cmd := &cobra.Command{
		Use: "listen", Short: "Print the callbacks of a queue, to try delayd without writing a receiver",
		Long: `Receive HTTP callbacks and print them, to try delayd without writing a receiver.
It answers 200, so a task that it gets has SUCCEEDED: keep real queues away from it.
Of a batch it prints each task, and gives each the same result.`,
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
