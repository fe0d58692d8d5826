package relay

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// heldFor lets time pass while claims wait, for at most a minute.
func heldFor(h *headStart, storeIsDown bool) time.Duration {
	began := time.Now()
	for h.claimsWait(storeIsDown) && time.Since(began) < time.Minute {
		time.Sleep(time.Millisecond)
	}
	return time.Since(began).Round(100 * time.Millisecond)
}

func findNothing(h *headStart) {
	began := h.reading()
	h.read(0)
	h.caughtUp(began)
}

func findOldCancels(h *headStart) {
	h.reading()
	h.read(time.Hour)
}

func failToRead(h *headStart) {
	time.Sleep(failurePause)
	h.reading()
	h.unreadable()
}

func TestHeadStart(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *headStart){
		"a relay that cannot catch up gets one, and no more": func(t *testing.T, h *headStart) {
			findOldCancels(h)
			require.Equal(t, headStartLength, heldFor(h, false))
			h.fellBehind()
			findOldCancels(h)
			require.Zero(t, heldFor(h, false))
		},
		"an outbox that is always slow gets one, and no more": func(t *testing.T, h *headStart) {
			for range 10 {
				h.reading()
				time.Sleep(silentAfter + 100*time.Millisecond)
				h.read(0)
			}
			require.Zero(t, heldFor(h, false))
		},
		"it counts from the store's return": func(t *testing.T, h *headStart) {
			h.fellBehind()
			require.Equal(t, time.Minute, heldFor(h, true))
			require.Equal(t, headStartLength, heldFor(h, false))
		},
		"it ends when the relay has caught up": func(t *testing.T, h *headStart) {
			h.fellBehind()
			require.True(t, h.claimsWait(false))
			findNothing(h)
			require.False(t, h.claimsWait(false))
		},
		"a dead outbox holds nothing back until it returns": func(t *testing.T, h *headStart) {
			for range 40 {
				failToRead(h)
				require.False(t, h.claimsWait(false))
			}
			findOldCancels(h)
			require.Equal(t, headStartLength, heldFor(h, false))
		},
		"nor does one that hangs": func(t *testing.T, h *headStart) {
			h.reading()
			for range 100 {
				time.Sleep(watchEvery)
				require.False(t, h.claimsWait(false))
			}
			h.read(time.Hour)
			require.Equal(t, headStartLength, heldFor(h, false))
		},
		"an outbox that went down with the store gets one more try": func(t *testing.T, h *headStart) {
			failToRead(h)
			time.Sleep(time.Minute)
			h.claimsWait(true)
			require.True(t, h.claimsWait(false))
			failToRead(h)
			require.False(t, h.claimsWait(false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := &headStart{}
				require.True(t, h.claimsWait(false), "a start is behind")
				findNothing(h)
				require.False(t, h.claimsWait(false))
				test(t, h)
			})
		})
	}
}

func TestOnlyAnOutboxsOwnQueuesWaitForIt(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	f.url += "?queue_prefix=shop."
	relays := Relays{f.relay()}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		relays.AwaitCancels(t.Context(), "bank.holds")
		require.Zero(t, time.Since(began))
		relays.AwaitCancels(t.Context(), "shop.orders")
		require.Equal(t, headStartLength, time.Since(began))
	})
}
