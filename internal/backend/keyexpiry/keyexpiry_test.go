package keyexpiry

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

// start returns a backend that is listening.
func start(t *testing.T, redisOptions ...string) (*duelist.List, *Backend, *duelist.Wakes) {
	list := duelist.New(1)
	server := testenv.StartRedis(t, append(redisOptions, "--"+setting, "Ex")...)
	b, err := Open(list, server.URL+"/3", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	wakes := list.Run(t, b)
	wakes.Await([]task.Hint{{Queue: 1, At: 1}})
	return list, b, wakes
}

func TestWithNotificationsOffErrSaysHowToTurnThemOn(t *testing.T) {
	t.Parallel()
	server, list := testenv.StartRedis(t, "--"+setting, "K$"), duelist.New()
	b, err := Open(list, server.URL, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	list.Run(t, b)
	require.Eventually(t, func() bool {
		err := b.Err()
		return err != nil && strings.Contains(err.Error(), `run "CONFIG SET notify-keyspace-events $KEx"`)
	}, time.Minute, 10*time.Millisecond)
}

func TestNotificationsThatAreTurnedOffLaterShowInErr(t *testing.T) {
	t.Parallel()
	_, b, wakes := start(t)
	require.NoError(t, b.keys.client.ConfigSet(t.Context(), setting, "").Err())
	require.Eventually(t, func() bool {
		err := b.Err()
		return err != nil && strings.Contains(err.Error(), "notifications are off")
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, b.keys.client.ConfigSet(t.Context(), setting, "AE").Err())
	wakes.Await([]task.Hint{{Queue: 1, At: 1}})
}

func TestARedisThatBlocksConfigWorks(t *testing.T) {
	t.Parallel()
	list, b, wakes := start(t, "--rename-command", "CONFIG", "")
	hints := list.Commit(1, 100*time.Millisecond, 1)
	b.Arm(hints)
	wakes.Await(hints)
}

func TestAKeyThatExpiresEarlyIsSetAgain(t *testing.T) {
	t.Parallel()
	list, b, wakes := start(t)
	h := task.Hint{Queue: 2, ID: "early", At: list.Now().Add(time.Second)}
	require.NoError(t, b.keys.client.Set(t.Context(), b.keys.prefix+mirror.Format(h), "", time.Millisecond).Err())
	wakes.Await([]task.Hint{h})
}

func TestACancelDeletesTheKey(t *testing.T) {
	t.Parallel()
	list, b, _ := start(t)
	hints := list.Commit(2, task.MaxDelay, 1)
	exists := func() bool {
		return b.keys.client.Exists(t.Context(), b.keys.prefix+mirror.Format(hints[0])).Val() == 1
	}
	b.Arm(hints)
	require.Eventually(t, exists, time.Minute, 10*time.Millisecond)
	b.Disarm(hints)
	require.Eventually(t, func() bool { return !exists() }, time.Minute, 10*time.Millisecond)
}

func TestJunkIsCountedAndOthersKeysAreNot(t *testing.T) {
	t.Parallel()
	list, b, wakes := start(t)
	for _, key := range []string{"session:1", b.keys.prefix + "junk"} {
		require.NoError(t, b.keys.client.Set(t.Context(), key, "", time.Millisecond).Err())
	}
	hints := list.Commit(1, 300*time.Millisecond, 1)
	b.Arm(hints)
	wakes.Await(hints)
	require.Eventually(t, func() bool { return b.Junk() == 1 }, time.Minute, 10*time.Millisecond)
}
