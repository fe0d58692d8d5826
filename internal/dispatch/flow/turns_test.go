package flow

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

func anyNumber(string) int { return TurnsCapacity }

func hintsOf(ids ...string) (hints []task.Hint) {
	for i, id := range ids {
		hints = append(hints, task.Hint{ID: id, At: task.Millis(i)})
	}
	return hints
}

func idsOf(hints []task.Hint) (ids []string) {
	for _, h := range hints {
		ids = append(ids, h.ID)
	}
	return ids
}

func TestGroupsTakeTurnsAndOneThatIsFullKeepsItsPlace(t *testing.T) {
	var turns Turns
	hints := hintsOf("a:1", "a:2", "a:3", "b:1:x", "b:2", "c")
	turns.Add(hints, 10)
	turns.Add(hints[:2], 10) // a repeat adds nothing
	assert.Equal(t, []string{"b:1:x", "c"}, idsOf(turns.Take(2, func(group string) int { return map[string]int{"b": 1, "c": 1}[group] })))
	assert.Equal(t, []string{"a:1", "b:2", "a:2", "a:3"}, idsOf(turns.Take(10, anyNumber)))
	assert.Zero(t, turns.Len()+turns.Groups())
}

func TestTurnsAreBoundedAndSayWhatTheyDrop(t *testing.T) {
	for _, groups := range []int{1, 7, 1000, 20_000} {
		random := rand.New(rand.NewPCG(uint64(groups), 1))
		var turns Turns
		missing, dropped := map[task.Hint]bool{}, task.Forever
		for page := range 20 {
			hints := make([]task.Hint, 1000)
			for i := range hints {
				hints[i] = task.Hint{ID: fmt.Sprintf("%d:%d-%d", random.IntN(groups), page, i), At: task.Millis(random.IntN(1e6))}
				missing[hints[i]] = true
			}
			dropped = min(dropped, turns.Add(hints, TurnsCapacity))
			require.LessOrEqual(t, turns.Len(), TurnsCapacity)
		}
		assert.Greater(t, turns.Len(), TurnsCapacity*3/4)
		for _, h := range turns.Take(TurnsCapacity, anyNumber) {
			delete(missing, h)
		}
		earliest := task.Forever
		for h := range missing {
			earliest = min(earliest, h.At)
		}
		assert.Equal(t, earliest, dropped)
	}
}
