// Package zsetqueue wakes tasks from Redis sorted sets, scored by due time.
//
// A node sleeps until the earliest score and then pops what is due. Whoever adds
// a hint that is due soon announces its time, which cuts the others' sleep short.
package zsetqueue

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	// surveyInterval is how often every set is looked at. That finds the hints
	// that were not announced, and bounds the harm of a jump of the clock.
	surveyInterval = 500 * time.Millisecond
	// minSleep lets a steady stream of hints be popped a few at a time.
	minSleep = 2 * time.Millisecond
)

// Backend is a backend.Backend on Redis sorted sets.
type Backend struct {
	*mirror.Mirror
	source  backend.DueSource
	sets    *sets
	popping *loop.Tracker
}

// Open fails only for a malformed url. It joins that Redis whenever it answers.
func Open(source backend.DueSource, url string, log *slog.Logger) (*Backend, error) {
	client, err := redisconn.New(url)
	if err != nil {
		return nil, err
	}
	sets := newSets(client, source)
	return &Backend{
		Mirror: mirror.Start(source, sets, log),
		source: source, sets: sets,
		popping: loop.NewTracker(log, "taking due hints from Redis"),
	}, nil
}

// Run pops hints as they fall due, until ctx ends.
func (b *Backend) Run(ctx context.Context, wake func([]task.Hint)) {
	// The subscription reconnects by itself.
	subscription := b.sets.client.Subscribe(ctx, b.sets.channel)
	defer func() { _ = subscription.Close() }()
	announcements := subscription.Channel()
	survey := time.NewTicker(surveyInterval)
	defer survey.Stop()

	var next alarms
	for {
		now := b.source.Now()
		if slices.Min(next[:]) <= now {
			b.popDue(ctx, now, &next, wake)
		}
		var alarm <-chan time.Time
		if earliest := slices.Min(next[:]); earliest < now.Add(announceWithin) {
			alarm = time.After(max(earliest.Sub(b.source.Now()), minSleep))
		}
		select {
		case <-ctx.Done():
			return
		case <-alarm:
		case <-survey.C:
			next = alarms{}
		case first := <-announcements:
			b.hear(first, &next)
			for range len(announcements) {
				b.hear(<-announcements, &next)
			}
		}
	}
}

func (b *Backend) popDue(ctx context.Context, now task.Millis, next *alarms, wake func([]task.Hint)) {
	members, err := b.sets.pop(ctx, now, next)
	var due []task.Hint
	for _, member := range members {
		if h, ok := mirror.Parse(member); ok {
			due = append(due, h)
		} else {
			b.DropJunk(member)
		}
	}
	mirror.SortByTime(due)
	if len(due) > 0 {
		wake(due)
	}
	if err != nil {
		b.Lost() // the script may have run, and only its reply gone missing
	}
	// Only a pop of every set shows that one that failed is well again.
	if whole := !slices.Contains(next[:], failed); err != nil || whole {
		b.popping.Record(err)
	}
}

// hear makes every alarm ring by an announced time.
func (b *Backend) hear(announcement *redis.Message, next *alarms) {
	at, err := strconv.ParseUint(announcement.Payload, 10, 63)
	if err != nil {
		b.DropJunk(announcement.Payload)
		return
	}
	for shard := range next {
		if next[shard] != failed {
			next[shard] = min(next[shard], task.Millis(at))
		}
	}
}

// Err says why Redis cannot be read or written.
func (b *Backend) Err() error { return cmp.Or(b.popping.Err(), b.Mirror.Err()) }

// Close writes the last hints and disconnects.
func (b *Backend) Close() error {
	b.Mirror.Close()
	return b.sets.client.Close()
}
