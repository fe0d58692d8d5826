package zsetqueue

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/task"
)

const (
	// shards is how many sorted sets there are. All nodes must agree on it.
	shards  = 16
	popSize = 250
	// seal is a member of every set that never falls due. A set without it has
	// been flushed or evicted.
	seal = "seal"
	// announceWithin is how soon a hint must be due for sleeping nodes to be told.
	announceWithin = 4 * time.Second
)

// popScript takes what is due out of one set. A script is atomic, so of the
// nodes that compete for a member, exactly one gets it.
//
//	KEYS[1] the set    ARGV[1] now    ARGV[2] the most to take
//	returns the members taken, and then the earliest score that is left
const popScript = `
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])
if #due > 0 then redis.call('ZREM', KEYS[1], unpack(due)) end
due[#due + 1] = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] or 'inf'
return due`

// sets is the mirror.Server: a deployment's sorted sets.
type sets struct {
	client  *redisconn.Client
	source  backend.DueSource
	witness redisconn.Witness
	keys    [shards]string
	channel string // carries the times of hints that are due soon
}

func newSets(client *redisconn.Client, source backend.DueSource) *sets {
	prefix := "delayd:" + source.Deployment()
	s := &sets{client: client, source: source, channel: prefix + ":soon"}
	for shard := range s.keys {
		s.keys[shard] = fmt.Sprintf("%s:due:%d", prefix, shard)
	}
	return s
}

func (s *sets) keyOf(h task.Hint) string { return s.keys[crc32.ChecksumIEEE([]byte(h.ID))%shards] }

func (s *sets) Add(ctx context.Context, hints []task.Hint) error {
	members := map[string][]redis.Z{}
	earliest := task.Forever
	for _, h := range hints {
		key := s.keyOf(h)
		members[key] = append(members[key], redis.Z{Score: float64(h.At), Member: mirror.Format(h)})
		earliest = min(earliest, h.At)
	}
	pipe := s.client.Pipeline()
	for key, batch := range members {
		pipe.ZAdd(ctx, key, batch...)
	}
	if _, err := pipe.Exec(ctx); err != nil || earliest > s.source.Now().Add(announceWithin) {
		return err
	}
	// Not in the pipeline: in a cluster it could overtake the members.
	return s.client.Publish(ctx, s.channel, int64(earliest)).Err()
}

func (s *sets) Remove(ctx context.Context, hints []task.Hint) error {
	pipe := s.client.Pipeline()
	for _, h := range hints {
		pipe.ZRem(ctx, s.keyOf(h), mirror.Format(h))
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (s *sets) Check(ctx context.Context) (lost bool, err error) {
	if lost, err = s.witness.Replaced(ctx, s.client); lost || err != nil {
		return lost, err
	}
	pipe := s.client.Pipeline()
	for _, key := range s.keys {
		pipe.ZScore(ctx, key, seal)
	}
	if _, err = pipe.Exec(ctx); errors.Is(err, redis.Nil) {
		return true, nil
	}
	return false, err
}

// BeginRefill seals the sets first, so that a flush during the refill shows too.
func (s *sets) BeginRefill(ctx context.Context) error {
	pipe := s.client.Pipeline()
	for _, key := range s.keys {
		pipe.ZAdd(ctx, key, redis.Z{Score: math.Inf(1), Member: seal})
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (s *sets) EndRefill(context.Context) error { return nil }

// alarms says when to look at each set again.
type alarms [shards]task.Millis

// failed is the alarm of a set that could not be popped: it waits for the next survey.
const failed = task.Forever

// pop takes a batch from each set whose alarm has rung, and sets that alarm to
// the set's earliest score. With an error, it returns what the other sets gave.
func (s *sets) pop(ctx context.Context, now task.Millis, next *alarms) (members []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, mirror.Timeout)
	defer cancel()
	pipe := s.client.Pipeline()
	replies := map[int]*redis.Cmd{}
	for shard, key := range s.keys {
		if next[shard] <= now {
			// EVAL, because a pipeline cannot recover from EVALSHA's NOSCRIPT.
			replies[shard] = pipe.Eval(ctx, popScript, []string{key}, int64(now), popSize)
			next[shard] = failed
		}
	}
	_, err = pipe.Exec(ctx)
	for shard, reply := range replies {
		texts, _ := reply.StringSlice() // Exec has reported the failure
		if len(texts) == 0 {
			continue
		}
		last := len(texts) - 1
		members = append(members, texts[:last]...)
		score, _ := strconv.ParseFloat(texts[last], 64)
		next[shard] = task.Millis(math.Ceil(min(max(score, 0), float64(now.Add(task.MaxDelay)))))
	}
	return members, err
}
