package sqldb

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestOneLockedRowIsNoOutageEvenIfItIsTheHeartbeats(t *testing.T) {
	t.Parallel()
	for name, database := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := database(t)
			s := open(t, url)
			tx, err := testenv.OpenApplication(t, url, "DO 1", "").BeginTx(t.Context(), nil)
			require.NoError(t, err)
			defer func() { _ = tx.Rollback() }()
			require.NoError(t, tx.QueryRowContext(t.Context(), "SELECT id FROM delayd_tasks WHERE queue_num = 0 AND id = 'probe' FOR UPDATE").Scan(new(string)))
			assert.Nil(t, s.tryWrite(t.Context()))
			_, err = s.Main.Exec(t.Context(), "UPDATE delayd_tasks SET token = 0 WHERE queue_num = 0 AND id = 'probe'")
			assert.ErrorIs(t, err, ErrLocked)
		})
	}
}

func TestABadStatementIsNoOutage(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, url string) {
		s := open(t, url)
		for _, statement := range []string{
			"UPDATE delayd_tasks SET no_such_column = 1", "UPDATE WHERE", "UPDATE delayd_deployment SET name = NULL", "INSERT INTO delayd_tasks (id) VALUES ('a')",
		} {
			_, err := s.Main.Exec(t.Context(), statement)
			assert.Equal(t, task.Internal, task.ReasonOf(err), "%s: %v", statement, err)
		}
		_, err := Column[int](t.Context(), s.Main, "SELECT 'text'")
		assert.Equal(t, task.Internal, task.ReasonOf(err), err)
	})
}

func TestSQLiteLockedByAnotherProgramIsAnOutage(t *testing.T) {
	t.Parallel()
	url := testenv.SQLite(t)
	s := open(t, url)
	tx, err := testenv.OpenApplication(t, url, "", "SELECT 1").BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), "DELETE FROM delayd_operations")
	require.NoError(t, err)
	outage := s.tryWrite(t.Context())
	require.NotNil(t, outage)
	assert.Equal(t, blocked, outage.Cause)
	require.NoError(t, tx.Rollback())
	assert.Nil(t, s.tryWrite(t.Context()))
}
