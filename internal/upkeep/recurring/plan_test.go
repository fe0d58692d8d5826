package recurring

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

// midnight is one in UTC.
const midnight = task.Millis(1_799_971_200_000)

// planned is a schedule that is only planned for, with no store.
type planned struct {
	*testing.T
	recurrence.Schedule
}

func putAtMidnight(t *testing.T, rule recurrence.Rule) *planned {
	s := &planned{T: t}
	s.Put(rule, nil, midnight)
	s.at(midnight)
	return s
}

func (s *planned) at(now task.Millis) plan { return s.upSince(now, now) }

func (s *planned) upSince(since, now task.Millis) plan {
	calendar, err := s.Calendar()
	require.NoError(s, err)
	defer func() { s.WithdrawAfter = 0 }()
	return planFor(&s.Schedule, calendar, since, now)
}

func TestPlans(t *testing.T) {
	p := putAtMidnight(t, recurrence.Rule{Every: time.Second, CatchUpAll: true}).at(midnight.Add(task.Day))
	assert.Equal(t, midnight.Add(task.Day-999*time.Second), p.make[0], "the last 1,000")
	assert.Equal(t, []span{{midnight, p.make[0]}}, p.withdraw)

	s := putAtMidnight(t, recurrence.Rule{Every: time.Minute})
	s.at(midnight.Add(55 * time.Second))
	p = s.at(midnight.Add(150 * time.Second))
	assert.Equal(t, []span{{midnight.Add(55 * time.Second), midnight.Add(2 * time.Minute)}}, p.withdraw, "of two that were made ahead, only the later fires")
	assert.Equal(t, []task.Millis{midnight.Add(3 * time.Minute)}, p.make)
}

func TestLagIsNoDowntime(t *testing.T) {
	for gap, first := range map[time.Duration]time.Duration{5 * time.Second: 25 * time.Second, 30 * time.Second: 70 * time.Second} {
		s, up := putAtMidnight(t, recurrence.Rule{Every: 5 * time.Second}), new(uptime)
		now := s.WakeAt
		for ; now < s.WakeAt.Add(time.Minute); now = now.Add(gap) {
			up.extend(now)
		}
		assert.Equal(t, midnight.Add(first), s.upSince(up.extend(now), now).make[0], "the node was seen up every %s", gap)
	}

	up, now := new(uptime), midnight
	for ; now < midnight.Add(time.Hour); now = now.Add(time.Second) {
		up.extend(now)
	}
	assert.Equal(t, now, putAtMidnight(t, recurrence.Rule{Every: time.Second}).upSince(up.extend(now), now).make[0], "stuck for an hour on a running node")
}

// Two zones stand in for two nodes' rules for one.
func TestNodesWithOtherZoneRulesNeitherSkipNorDouble(t *testing.T) {
	const days = 20
	random := rand.New(rand.NewPCG(1, 2))
	for expression, perDay := range map[string]int{"30 14 * * *": 1, "0 9-17 * * *": 9, "*/20 14,15 * * *": 6, "15 * * * *": 24, "*/10 * * * *": 144} {
		for _, other := range []string{"Etc/GMT-6", "Etc/GMT-4", "Asia/Kolkata"} {
			zones := []string{"Etc/GMT-5", other}
			s := putAtMidnight(t, recurrence.Rule{Cron: expression, TimeZone: zones[0]})
			made := []task.Millis{s.MadeUntil()}
			for len(made) <= days*perDay {
				s.TimeZone = zones[random.IntN(2)]
				made = append(made, s.at(s.WakeAt).make...)
			}
			assert.True(t, slices.IsSorted(made) && len(slices.Compact(slices.Clone(made))) == len(made), "%s, %s", expression, other)
			// However the nodes took turns, a day under the first rules brings the count back to what those alone would give.
			for s.TimeZone = zones[0]; len(made) <= (days+1)*perDay; {
				made = append(made, s.at(s.WakeAt).make...)
			}
			assert.Equal(t, made[0].Add((days+1)*task.Day).String(), made[(days+1)*perDay].String(), "%s, %s", expression, other)
		}
	}
}

func TestNewZoneRulesAfterDowntimeOrAnUpgrade(t *testing.T) {
	for zone, hours := range map[string]time.Duration{"Etc/GMT-6": -time.Hour, "Etc/GMT-4": time.Hour} {
		for _, readingStored := range []bool{true, false} {
			s := putAtMidnight(t, recurrence.Rule{Cron: "0 17 * * *", TimeZone: "Etc/GMT-5"})
			noon := midnight.Add(12 * time.Hour)
			if s.TimeZone = zone; !readingStored {
				s.NextReading = 0
			}
			p := s.at(noon.Add(2 * time.Hour))
			assert.LessOrEqual(t, p.resumesAt, noon, "today's run, made under the old rules, stays")
			assert.Equal(t, []task.Millis{noon.Add(task.Day + hours)}, p.make, zone)
		}
	}
}
