package flow

import (
	"time"

	"github.com/delayd/delayd/internal/task"
)

// A success is slow if it takes more than slowShare of the timeout, and more than slowFactor times the target's best.
const (
	slowShare  = 0.4
	slowFactor = 1.5
)

// limit is an adaptive concurrency limit, for a target that serves a few requests at once and lines up the rest.
// Quick successes add to it. A slow success cuts it, by Little's law, to the number of requests that
// the target would serve in good time: 24 successes in 6 s mean that it serves 10 in 2.5 s.
//
// Timeouts alone never lower it, since a few hanging tasks would then slow all the others.
type limit struct {
	most    float64
	timeout time.Duration

	allowed   float64
	inFlight  int
	successes int
	best      time.Duration // what a request takes when it need not wait

	succeededAt time.Time
	servedUpTo  time.Time // when the latest request that has succeeded was sent
	busySince   time.Time // since when a request has been in flight
	quickAt     time.Time // of the latest success that was not slow

	// Until timeouts confirm it, a cut is an experiment. If a request that is sent with about cutTo in flight is slow
	// even so, the target has no line but is uneven: the cut is undone, and that much slowness is tolerated.
	cutTo     float64
	confirmed bool
	tolerated time.Duration

	// A request that has timed out is still in the target's line, and takes it one spacing to serve; or two, with
	// another node's beside it. The next would wait behind those and time out too, so until clearAt only one is sent.
	spacing time.Duration
	clearAt time.Time
	news    bool // the spacing has been measured since the other nodes were told

	// Other nodes' requests in the line make the target look slow in itself: this node's successes come late, and far apart.
	// So until linedUntil, while a line is known, best does not rise and no cut is undone.
	linedUntil time.Time
	timedOutAt time.Time
}

func (l *limit) configure(most int, timeout time.Duration) {
	if l.most != float64(most) || l.timeout != timeout {
		l.most, l.timeout, l.allowed, l.clearAt = float64(most), timeout, float64(most), time.Time{}
	}
}

func (l *limit) at(now time.Time) int {
	if now.Before(l.clearAt) {
		return 1 // whose success shows that the line has cleared
	}
	return int(l.allowed)
}

// start reports whether the request tests a cut.
func (l *limit) start(now time.Time) bool {
	if l.inFlight++; l.inFlight == 1 {
		l.busySince = now
	}
	return l.allowed < l.most && float64(l.inFlight) <= l.cutTo*(1+slowFactor)/2
}

// starved reports whether requests have been out for so long that a success would be slow, and none has come.
func (l *limit) starved(now time.Time) bool {
	return l.inFlight > 0 && min(now.Sub(l.busySince), now.Sub(l.succeededAt)).Seconds() > l.slow()
}

func (l *limit) finish(t Ticket, report task.Report, now time.Time) {
	l.inFlight--
	switch {
	case report.Result != task.Failed:
		l.succeed(t, now)
	case now.Sub(t.sent) >= l.timeout && !l.servedUpTo.After(t.sent): // one that a later request has passed hung by itself, in no line
		if l.tolerated, l.timedOutAt = 0, now; l.allowed < l.most {
			l.confirmed, l.clearAt = true, now.Add(max(l.clearAt.Sub(now), 0)+2*l.spacing)
		}
	}
}

func (l *limit) succeed(t Ticket, now time.Time) {
	took := now.Sub(t.sent)
	// A target with a line finishes something all the time. One that has finished
	// nothing for a while has become slower itself, and that is its new best.
	lined := now.Before(l.linedUntil)
	if !lined {
		l.best = max(l.best, now.Sub(l.succeededAt))
	}
	l.best = min(l.best, took)
	if l.succeededAt = now; t.sent.After(l.servedUpTo) {
		l.servedUpTo = t.sent
	}
	l.successes++
	if !t.sent.Before(l.timedOutAt) { // it stood behind all that had timed out
		l.clearAt = time.Time{}
	}

	switch slow := l.slow(); {
	case took.Seconds() <= slow:
		l.allowed, l.clearAt, l.quickAt = min(l.allowed+1-took.Seconds()/slow, l.most), time.Time{}, now
		l.confirmed = l.confirmed && l.allowed < l.most
	case t.testsCut && !l.confirmed && !lined:
		l.allowed, l.tolerated = l.most, took
	case now.Sub(l.quickAt) > took/8: // a line slows every reply
		if l.fit(took / time.Duration(l.successes-t.successes)) {
			l.news = true
			if lined || l.confirmed {
				l.linedUntil = now.Add(2 * l.timeout)
			}
		}
	}
}

func (l *limit) learn(line Line, now time.Time) {
	if l.best == 0 || line.Best < l.best {
		l.best = line.Best
	}
	l.tolerated, l.linedUntil = 0, now.Add(2*l.timeout)
	if l.starved(now) {
		l.fit(line.Spacing)
	}
}

// slow returns the seconds past which a success is slow.
func (l *limit) slow() float64 {
	return max(slowShare*l.timeout.Seconds(), slowFactor*max(l.best, l.tolerated).Seconds())
}

// fit suits the limit to a target that finishes a request every spacing, and reports whether more than that are in flight.
func (l *limit) fit(spacing time.Duration) bool {
	fits := l.slow() / slowFactor / spacing.Seconds()
	if fits >= float64(l.inFlight) {
		return false
	}
	l.cutTo = min(max(fits, 2), l.most) // at least two, so that a task that hangs does not have the only slot
	l.allowed, l.spacing = l.cutTo, spacing
	return true
}
