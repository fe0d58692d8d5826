package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// A statement fails if any shard that it needs is down. So the heartbeat writes to each shard, and while some
// are down, batches leave out the ids that Vitess says are theirs, and reads of the wake index take what the others have.
const (
	shardHeartbeatTimeout = 1500 * time.Millisecond
	// heartbeatIDs is enough for each of a hundred shards to have one.
	heartbeatIDs = 2000
)

var ErrStranded = task.Refuse(task.StoreUnavailable, "the shard that holds this task is unavailable; try again shortly")

// shard is the name of a range of keyspace ids, such as "40-80".
type shard string

func (s shard) has(keyspaceID string) bool {
	from, before, _ := strings.Cut(string(s), "-")
	return keyspaceID >= from && (before == "" || keyspaceID < before)
}

// shards is nil unless the store is Vitess.
type shards struct {
	keyspace   string
	down       atomic.Pointer[[]shard]
	heartbeats map[string]string // ids, with their keyspace ids; used only by the heartbeat
}

func newShards(keyspace string) *shards { return &shards{keyspace: keyspace} }

// ShardsDown returns how many of the task table's shards refused the latest heartbeat's write.
func (s *DB) ShardsDown() int { return len(s.shards.thatAreDown()) }

// Whole reports whether every shard is up, so that a read which found nothing can be believed.
func (s *DB) Whole() bool { return s.ShardsDown() == 0 }

func (s *shards) thatAreDown() []shard {
	if s == nil || s.down.Load() == nil {
		return nil
	}
	return *s.down.Load()
}

// list asks each time, so as to follow a split.
func (s *shards) list(ctx context.Context, db *sql.DB) (all []shard, err error) {
	err = eachRow(ctx, db, "SHOW VITESS_SHARDS", nil, func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		if name, ours := strings.CutPrefix(name, s.keyspace+"/"); ours {
			all = append(all, shard(name))
		}
		return err
	})
	if err == nil && len(all) == 0 {
		return nil, fmt.Errorf("this is Vitess, and it serves no keyspace %s for the tasks; create it, with the VSchema of `delayd migrate --print-vschema`", s.keyspace)
	}
	return all, err
}

// locate has the vtgate hash ids. That needs no shard.
func (s *shards) locate(ctx context.Context, db *sql.DB, ids []string) (map[string]string, error) {
	q, places := new(Statement).Add("SELECT id, hex_keyspace_id FROM "+quoted(s.keyspace)+".delayd_by_id WHERE ").In("id", ids), map[string]string{}
	return places, eachRow(ctx, db, q.String(), q.Args, func(rows *sql.Rows) error {
		var id, place string
		err := rows.Scan(&id, &place)
		places[id] = place
		return err
	})
}

// findHeartbeats also shows that the keyspace has its VSchema.
func (s *shards) findHeartbeats(ctx context.Context, db *sql.DB) (err error) {
	ids := make([]string, heartbeatIDs)
	for i := range ids {
		ids[i] = fmt.Sprint("probe-", i)
	}
	if s.heartbeats, err = s.locate(ctx, db, ids); err != nil {
		return fmt.Errorf("apply the VSchema of `delayd migrate --print-vschema` to the keyspace %s (%w)", s.keyspace, err)
	}
	return nil
}

func (s *shards) heartbeatOf(of shard) (first string) {
	for id, place := range s.heartbeats {
		if of.has(place) && (first == "" || id < first) {
			first = id
		}
	}
	return first
}

// heartbeatShards fails only if no shard takes a write.
func (s *DB) heartbeatShards(ctx context.Context, payload []byte) error {
	ctx, cancel := context.WithTimeout(ctx, shardHeartbeatTimeout)
	defer cancel()
	all, err := s.shards.list(ctx, s.heartbeat)
	if err != nil {
		return err
	}
	failures := make([]error, len(all))
	var heartbeats sync.WaitGroup
	for i, one := range all {
		heartbeats.Go(func() { failures[i] = s.writeHeartbeatRow(ctx, s.shards.heartbeatOf(one), payload) })
	}
	heartbeats.Wait()
	var down []shard
	for i, err := range failures {
		if err != nil && !waitedForLock(err) {
			down = append(down, all[i])
		}
	}
	if len(down) == len(all) {
		return failures[0]
	}
	if last := s.shards.thatAreDown(); len(down) == 0 && len(last) > 0 {
		s.Log.Info("every shard is back")
	} else if !slices.Equal(down, last) {
		s.Log.Error("some shards are unavailable, and their tasks wait", "shards", down, "error", cmp.Or(failures...))
	}
	s.shards.down.Store(&down)
	return nil
}

// Stranded returns those of the ids whose shards are down. Usually that takes no statement.
func (s *DB) Stranded(ctx context.Context, ids []string) (map[string]bool, error) {
	down, stranded := s.shards.thatAreDown(), map[string]bool{}
	if len(down) == 0 || len(ids) == 0 {
		return nil, nil
	}
	return stranded, s.Main.run(ctx, func(ctx context.Context) error {
		places, err := s.shards.locate(ctx, s.Main.db, ids)
		for id, place := range places {
			if slices.ContainsFunc(down, func(s shard) bool { return s.has(place) }) {
				stranded[id] = true
			}
		}
		return err
	})
}

// Tolerant returns a pool whose reads pass over the shards that are down, if there are any.
func (s *DB) Tolerant(p Pool) Pool {
	p.Partial = s.ShardsDown() > 0
	return p
}

// TaskNow is the store's clock in a read of the task table. A shard's own clock plays no part in anything.
func (s *DB) TaskNow() string {
	if s.shards == nil {
		return s.NowSQL
	}
	return fmt.Sprint(int64(s.Now()))
}

// WriteGuards returns what a write to tasks takes for the store's clock, and for whether a row's queue is paused.
// A shard can see neither, so there they are read just before, for the write's one queue: a time that has passed makes nothing early.
func (s *DB) WriteGuards(ctx context.Context, queue task.QueueNum) (now, paused string, err error) {
	const pausedOf = "(SELECT paused FROM delayd_queues WHERE name IS NOT NULL AND num = "
	if s.shards == nil {
		return s.NowSQL, pausedOf + "queue_num)", nil
	}
	var at, isPaused int64
	_, err = s.Main.Row(ctx, "SELECT "+s.NowSQL+", COALESCE("+pausedOf+"?), 1)"+s.NoTable, []any{queue}, &at, &isPaused)
	return fmt.Sprint(at), fmt.Sprint(isPaused), err
}

// Sharded reports whether the task table may be on several servers. A statement for several queues would then go to all of them.
func (s *DB) Sharded() bool { return s.shards != nil }
