package keyexpiry

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/task"
)

// keys is the mirror.Server: an empty, expiring key for each hint.
type keys struct {
	client  *redisconn.Client
	source  backend.DueSource
	witness redisconn.Witness
	prefix  string
	seal    string // a key that never expires; without it, Redis has been flushed
}

func newKeys(client *redisconn.Client, source backend.DueSource) *keys {
	prefix := "delayd:" + source.Deployment()
	return &keys{client: client, source: source, prefix: prefix + ":timer:", seal: prefix + ":seal"}
}

// Add gives each key a time to live, not an instant, so Redis's clock need not be right.
func (k *keys) Add(ctx context.Context, hints []task.Hint) error {
	now := k.source.Now()
	pipe := k.client.Pipeline()
	for _, h := range hints {
		pipe.Set(ctx, k.prefix+mirror.Format(h), "", max(h.At.Sub(now), time.Millisecond))
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (k *keys) Remove(ctx context.Context, hints []task.Hint) error {
	pipe := k.client.Pipeline()
	for _, h := range hints {
		pipe.Del(ctx, k.prefix+mirror.Format(h))
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (k *keys) Check(ctx context.Context) (lost bool, err error) {
	if lost, err = k.witness.Replaced(ctx, k.client); lost || err != nil {
		return lost, err
	}
	found, err := k.client.Exists(ctx, k.seal).Result()
	return err == nil && found == 0, err
}

func (k *keys) BeginRefill(ctx context.Context) error { return k.client.Set(ctx, k.seal, "", 0).Err() }

func (k *keys) EndRefill(context.Context) error { return nil }
