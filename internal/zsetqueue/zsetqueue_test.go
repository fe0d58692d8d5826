package zsetqueue

import (
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

func open(t *testing.T, list *duelist.List, url string) *Backend {
	b, err := Open(list, url, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return b
}

// awaitMembers waits until the sets hold their seals and count hints.
func awaitMembers(t *testing.T, b *Backend, count int64) {
	t.Helper()
	require.Eventually(t, func() bool {
		var sum int64
		for _, key := range b.sets.keys {
			sum += b.sets.client.ZCard(t.Context(), key).Val()
		}
		return sum == shards+count
	}, time.Minute, 10*time.Millisecond)
}

func TestEachHintGoesToOneOfTheCompetingNodes(t *testing.T) {
	t.Parallel()
	list := duelist.New() // with no queue to refill, each hint is added once
	nodes := []backend.Backend{open(t, list, testenv.Redis(t)), open(t, list, testenv.Redis(t)), open(t, list, testenv.Redis(t))}
	wakes := list.Run(t, nodes...)
	hints := list.Commit(1, 300*time.Millisecond, 10_000)
	nodes[0].Arm(hints)
	require.Len(t, wakes.Await(hints), len(hints))
}

func TestANodeThatDoesNotRunAnnouncesWhatIsDueSoon(t *testing.T) {
	t.Parallel()
	list := duelist.New()
	b := open(t, list, testenv.Redis(t))
	defer func() { require.NoError(t, b.Close()) }()
	subscription := b.sets.client.Subscribe(t.Context(), b.sets.channel)
	defer func() { require.NoError(t, subscription.Close()) }()
	_, err := subscription.ReceiveTimeout(t.Context(), time.Minute)
	require.NoError(t, err)

	b.Arm(list.Commit(1, time.Hour, 1))
	awaitMembers(t, b, 1)
	soon := list.Commit(1, time.Second, 1)
	b.Arm(soon)
	announcement, err := subscription.ReceiveTimeout(t.Context(), time.Minute)
	require.NoError(t, err)
	next := alarms{0: soon[0].At + 1, 1: soon[0].At - 1, 2: failed}
	b.hear(announcement.(*redis.Message), &next)
	require.Equal(t, alarms{0: soon[0].At, 1: soon[0].At - 1, 2: failed}, next)
}

func TestACancelRemovesTheMember(t *testing.T) {
	t.Parallel()
	list := duelist.New()
	b := open(t, list, testenv.Redis(t))
	list.Run(t, b)
	hints := list.Commit(1, task.MaxDelay, 3)
	b.Arm(hints)
	awaitMembers(t, b, 3)
	score := b.sets.client.ZScore(t.Context(), b.sets.keyOf(hints[0]), mirror.Format(hints[0]))
	require.Equal(t, hints[0].At, task.Millis(score.Val()))
	b.Disarm(hints[:2])
	awaitMembers(t, b, 1)
}

func TestHintsAreSpreadAndAnEvictedSetIsRefilled(t *testing.T) {
	t.Parallel()
	list := duelist.New(1)
	list.Commit(1, time.Hour, 2500)
	b := open(t, list, testenv.Redis(t))
	list.Run(t, b)
	awaitMembers(t, b, 2500)
	for _, key := range b.sets.keys {
		require.Greater(t, b.sets.client.ZCard(t.Context(), key).Val(), int64(2500/shards/2))
	}
	require.NoError(t, b.sets.client.Del(t.Context(), b.sets.keys[5]).Err())
	awaitMembers(t, b, 2500)
}

func TestARedisThatComesBackFromAnOldSnapshotIsRefilled(t *testing.T) {
	t.Parallel()
	server, list := testenv.StartRedis(t), duelist.New(1)
	list.Commit(1, time.Hour, 1)
	b := open(t, list, server.URL) // not run: only the change of server tells of the loss
	defer func() { require.NoError(t, b.Close()) }()
	const backlogHint = 1
	awaitMembers(t, b, 1+backlogHint)
	require.NoError(t, b.sets.client.Save(t.Context()).Err())
	b.Arm(list.Commit(1, time.Hour, 9))
	awaitMembers(t, b, 10+backlogHint)
	server.Kill()
	require.NoError(t, server.Start())
	awaitMembers(t, b, 10+backlogHint)
}

func TestJunkWithOddScoresIsDroppedOrIgnored(t *testing.T) {
	t.Parallel()
	list := duelist.New()
	b := open(t, list, testenv.Redis(t))
	for _, key := range b.sets.keys {
		junk := []redis.Z{{Score: math.Inf(-1), Member: "\xff"}, {Score: 0.5, Member: "1:x:y"}, {Score: 1e300, Member: "far"}}
		require.NoError(t, b.sets.client.ZAdd(t.Context(), key, junk...).Err())
	}
	wakes := list.Run(t, b)
	hints := list.Commit(1, 100*time.Millisecond, 1)
	b.Arm(hints)
	require.Equal(t, hints, wakes.Await(hints))
	awaitMembers(t, b, shards)
	require.EqualValues(t, 2*shards, b.Junk())
}
