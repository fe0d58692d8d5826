package cli

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	_ "modernc.org/sqlite" // the driver
)

// idSet holds any number of ids in a fixed amount of memory. It is a SQLite
// database with no name, which lives in a temporary file that goes with the process.
type idSet struct{ db *sql.DB }

func newIDSet(ctx context.Context) (*idSet, error) {
	db, err := sql.Open("sqlite", "")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // another connection would be another database
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = OFF; CREATE TABLE ids (id TEXT NOT NULL)"); err != nil {
		db.Close()
		return nil, err
	}
	return &idSet{db}, nil
}

func (s *idSet) add(ctx context.Context, ids []string) error {
	return s.write(ctx, "INSERT INTO ids SELECT value FROM json_each(?)", jsonList(ids))
}

// sort comes after the last add. To sort once is several times quicker than to keep the ids in order.
func (s *idSet) sort(ctx context.Context) error {
	return s.write(ctx, "CREATE INDEX sorted ON ids (id)")
}

func (s *idSet) write(ctx context.Context, statement string, args ...any) error {
	if _, err := s.db.ExecContext(ctx, statement, args...); err != nil {
		return fmt.Errorf("--extra cannot keep the ids in a temporary file (%w); set TMPDIR to a directory with room", err)
	}
	return nil
}

// lacking returns those of the ids that are not in the set.
func (s *idSet) lacking(ctx context.Context, ids []string) (lacking []string, err error) {
	const query = "SELECT json_group_array(value) FROM json_each(?) WHERE value NOT IN (SELECT id FROM ids)"
	var list []byte
	if err := s.db.QueryRowContext(ctx, query, jsonList(ids)).Scan(&list); err != nil {
		return nil, err
	}
	err = json.Unmarshal(list, &lacking)
	return lacking, err
}

func jsonList(ids []string) string {
	list, _ := json.Marshal(ids) // strings always encode
	return string(list)
}
