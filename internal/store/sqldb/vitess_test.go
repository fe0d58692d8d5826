package sqldb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/testenv"
)

func TestTheScriptsOfTheTwoKeyspacesMakeTheWholeSchema(t *testing.T) {
	database, err := dburl.Parse(testenv.MySQL(t) + "?multiStatements=true")
	require.NoError(t, err)
	db := database.Open(1)
	defer db.Close()
	for _, forTasks := range []bool{true, false} {
		script, err := VitessSQL(forTasks)
		require.NoError(t, err)
		assert.NotContains(t, script, "PREPARE")
		assert.Equal(t, forTasks, strings.Contains(script, "EXISTS delayd_tasks"))
		assert.Equal(t, forTasks, strings.Count(script, "CREATE TABLE") == 1)
		_, err = db.ExecContext(t.Context(), script)
		require.NoError(t, err)
	}
	require.NoError(t, checkSchema(t.Context(), database, db))
	_, err = db.ExecContext(t.Context(), "SELECT failing_since FROM delayd_queues")
	assert.NoError(t, err, "the last version's columns are there")
}
