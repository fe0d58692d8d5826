package dlxqueue

import (
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

// rig is a deployment, and a channel on which to look at its queues.
type rig struct {
	*duelist.List
	t       *testing.T
	ladder  *ladder
	channel *amqp.Channel
}

func (r rig) open() *Backend {
	b, err := Open(r.List, testenv.RabbitMQ(r.t), r.ladder.kind, slog.New(slog.NewTextHandler(r.t.Output(), nil)))
	require.NoError(r.t, err)
	require.Eventually(r.t, func() bool { return b.Err() == nil }, time.Minute, 10*time.Millisecond)
	return b
}

// awaitMessages waits until the level for a delay holds count messages.
func (r rig) awaitMessages(delay time.Duration, count int) {
	r.t.Helper()
	name := r.ladder.route(delay).queue
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		queue, err := r.channel.QueueDeclare(name, true, false, false, false, r.ladder.queues()[name])
		require.NoError(c, err)
		require.Equal(c, count, queue.Messages)
	}, time.Minute, 20*time.Millisecond)
}

func TestOnClassicQueues(t *testing.T) { testLadder(t, Classic) }

func testLadder(t *testing.T, kind QueueType) {
	const far = 90 * time.Minute
	for name, test := range map[string]func(*testing.T, rig){
		"a short delay overtakes a long one, and a node that does not run can arm it": func(t *testing.T, r rig) {
			r.Commit(1, far, 1)
			wakes := r.Run(t, r.open())
			r.awaitMessages(far, 1)
			api := r.open()
			hints := r.Commit(2, 1850*time.Millisecond, 5000) // in no active queue, so no refill repeats them
			api.Arm(hints)
			require.NoError(t, api.Close())
			woken := slices.DeleteFunc(wakes.Await(hints), func(h task.Hint) bool { return h.Queue == 1 }) // the refills' backlog hints
			require.Len(t, woken, len(hints))
		},
		"a junk message is counted once, and a hint is not": func(t *testing.T, r rig) {
			b := r.open()
			wakes := r.Run(t, b)
			hints := r.Commit(2, 0, 1)
			for _, body := range []string{"{\n}\n", mirror.Format(hints[0]) + "\n"} {
				require.NoError(t, r.channel.Publish("", r.ladder.expired, false, false, amqp.Publishing{Body: []byte(body)}))
			}
			wakes.Await(hints)
			require.EqualValues(t, 1, b.Junk())
		},
		"restarts do not multiply hints, and clear out those that are stale": func(t *testing.T, r rig) {
			r.Commit(1, far, 1)
			for range 3 {
				b := r.open()
				r.awaitMessages(far, 1)
				b.Arm([]task.Hint{{Queue: 1, ID: "cancelled", At: r.Now().Add(far)}})
				require.NoError(t, b.Close())
				r.awaitMessages(far, 2)
			}
		},
		"a deleted level is declared again and refilled": func(t *testing.T, r rig) {
			r.Commit(1, far, 1)
			r.Run(t, r.open())
			r.awaitMessages(far, 1)
			read := r.RowsRead()
			_, err := r.channel.QueueDelete(r.ladder.route(far).queue, false, false, false)
			require.NoError(t, err)
			require.Eventually(t, func() bool { return r.RowsRead() > read }, time.Minute, 10*time.Millisecond)
			r.awaitMessages(far, 1)
		},
		"waking goes on after the queue of expired messages is deleted": func(t *testing.T, r rig) {
			b := r.open()
			wakes := r.Run(t, b)
			first := r.Commit(1, 0, 1)
			b.Arm(first)
			wakes.Await(first)
			_, err := r.channel.QueueDelete(r.ladder.expired, false, false, false)
			require.NoError(t, err)
			second := r.Commit(1, 0, 1)
			b.Arm(second)
			wakes.Await(second)
		},
		"a refill that another node abandons is done again": func(t *testing.T, r rig) {
			r.Commit(1, far, 1)
			r.Run(t, r.open())
			r.awaitMessages(far, 1)
			read := r.RowsRead()
			dying := &publisher{ladder: r.ladder, source: r.List}
			dying.nodes, _ = parseAddresses(testenv.RabbitMQ(t))
			require.NoError(t, dying.connect(t.Context()))
			require.NoError(t, dying.BeginRefill(t.Context()))
			dying.link.Load().cut(amqp.ErrClosed)
			require.Eventually(t, func() bool { return r.RowsRead() > read }, time.Minute, 10*time.Millisecond)
			r.awaitMessages(far, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn, err := amqp.Dial(testenv.RabbitMQ(t))
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, conn.Close()) })
			channel, err := conn.Channel()
			require.NoError(t, err)
			list := duelist.New(1)
			test(t, rig{list, t, newLadder(list.Deployment(), kind), channel})
		})
	}
}

func TestAWrongURLNamesItsCauseAndShowsNoSecret(t *testing.T) {
	broker, err := url.Parse(testenv.RabbitMQ(t))
	require.NoError(t, err)
	closed := "127.0.0.1:" + testenv.FreePort(t)
	for text, cause := range map[string]string{
		broker.Host:                                           "must start with one of amqp://",
		"amqp://guest:hunter@" + broker.Host:                  "username or password not allowed",
		"amqp://guest:hun/ter@" + broker.Host:                 "%2F",
		"amqp://guest:hunter@" + closed:                       "connection refused",
		strings.TrimSuffix(broker.String(), "/") + "/nowhere": "vhost nowhere not found",
	} {
		b, err := Open(duelist.New(), text, Classic, slog.New(slog.DiscardHandler))
		if err == nil {
			require.Eventually(t, func() bool { return !errors.Is(b.Err(), mirror.ErrNotReached) }, time.Minute, 10*time.Millisecond)
			err = b.Err()
			require.NoError(t, b.Close())
		}
		require.ErrorContains(t, err, cause)
		assert.NotRegexp(t, "hun|\n", err.Error())
	}
}

func TestANodeThatIsDownIsPassedOver(t *testing.T) {
	nodes, err := parseAddresses("amqp://127.0.0.1:" + testenv.FreePort(t) + "," + testenv.RabbitMQ(t))
	require.NoError(t, err)
	for range 8 { // the order is random
		l, err := nodes.dial(t.Context(), "test")
		require.NoError(t, err)
		l.close()
	}
}
