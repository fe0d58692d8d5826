// Package keyexpiry wakes tasks by Redis's notifications of expired keys.
//
// Redis notifies when it happens to sample an expired key, which among many
// keys can be long after, and only those who are listening at that moment.
// Under load this backend therefore leans on the sweep.
package keyexpiry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const setting = "notify-keyspace-events"

// Backend is a backend.Backend on expiring Redis keys.
type Backend struct {
	*mirror.Mirror
	source     backend.DueSource
	keys       *keys
	listening  *loop.Tracker
	warnHidden func()
}

// Open fails only for a malformed url. It joins that Redis whenever it answers.
func Open(source backend.DueSource, url string, log *slog.Logger) (*Backend, error) {
	client, err := redisconn.New(url)
	if err != nil {
		return nil, err
	}
	keys := newKeys(client, source)
	return &Backend{
		Mirror: mirror.Start(source, keys, log),
		source: source, keys: keys,
		listening: loop.NewTracker(log, "listening for expired keys"),
		warnHidden: sync.OnceFunc(func() {
			log.Warn("Redis does not show its settings; make sure that " + setting + " includes Ex")
		}),
	}, nil
}

func checkNotifications(ctx context.Context, master *redis.Client) error {
	config, err := master.ConfigGet(ctx, setting).Result()
	if err != nil {
		return err
	}
	if flags := config[setting]; !strings.Contains(flags, "E") || !strings.ContainsAny(flags, "xA") {
		return fmt.Errorf(`expiry notifications are off in Redis; run "CONFIG SET %s %sEx" on every server, and put the same in redis.conf`, setting, flags)
	}
	return nil
}

// hidesConfig reports whether Redis itself refused CONFIG, as hosted ones do.
func hidesConfig(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	return refused
}

// Run listens for expired keys until ctx ends.
func (b *Backend) Run(ctx context.Context, wake func([]task.Hint)) {
	b.listening.Persist(ctx, func() error { return b.listenToAll(ctx, wake) })
}

// listenToAll subscribes to each master, since a server tells only of its own
// keys. It returns when one fails, or when the masters change.
func (b *Backend) listenToAll(ctx context.Context, wake func([]task.Hint)) error {
	var witness redisconn.Witness
	if err := b.inspect(ctx, &witness); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	err := b.keys.client.EachMaster(ctx, func(_ context.Context, master *redis.Client) error {
		events := master.Subscribe(ctx, fmt.Sprintf("__keyevent@%d__:expired", master.Options().DB))
		context.AfterFunc(ctx, func() { _ = events.Close() })
		if _, err := events.ReceiveTimeout(ctx, mirror.Timeout); err != nil {
			return err
		}
		group.Go(func() error { return b.listen(ctx, events, wake) })
		return nil
	})
	if err == nil {
		err = b.catchUp(ctx, wake)
	}
	group.Go(func() error {
		for err == nil {
			b.listening.Record(nil)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(time.Second):
				err = b.inspect(ctx, &witness)
			}
		}
		return err
	})
	return group.Wait()
}

// inspect fails if the subscriptions can no longer be expected to bring anything.
func (b *Backend) inspect(ctx context.Context, witness *redisconn.Witness) error {
	ctx, cancel := context.WithTimeout(ctx, mirror.Timeout)
	defer cancel()
	if replaced, err := witness.Replaced(ctx, b.keys.client); replaced || err != nil {
		return cmp.Or(err, errors.New("another Redis server has taken over"))
	}
	if err := b.keys.client.EachMaster(ctx, checkNotifications); !hidesConfig(err) {
		return err
	}
	b.warnHidden()
	return nil
}

// catchUp has the dispatcher read what expired while nobody was listening.
func (b *Backend) catchUp(ctx context.Context, wake func([]task.Hint)) error {
	ctx, cancel := context.WithTimeout(ctx, mirror.Timeout)
	defer cancel()
	queues, err := b.source.AwakeQueues(ctx)
	for _, queue := range queues {
		wake([]task.Hint{{Queue: queue, At: 1}})
	}
	return err
}

func (b *Backend) listen(ctx context.Context, events *redis.PubSub, wake func([]task.Hint)) error {
	for {
		event, err := events.ReceiveMessage(ctx)
		if err != nil {
			return err
		}
		name, ours := strings.CutPrefix(event.Payload, b.keys.prefix)
		switch h, ok := mirror.Parse(name); {
		case !ours:
		case !ok:
			b.DropJunk(name)
		case h.At > b.source.Now(): // the two clocks have drifted apart
			b.Arm([]task.Hint{h})
		default:
			wake([]task.Hint{h})
		}
	}
}

// Err says why Redis cannot be heard or written.
func (b *Backend) Err() error { return cmp.Or(b.listening.Err(), b.Mirror.Err()) }

// Close writes the last hints and disconnects.
func (b *Backend) Close() error {
	b.Mirror.Close()
	return b.keys.client.Close()
}
