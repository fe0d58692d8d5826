package main

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/bench/internal/harness"
	"github.com/delayd/delayd/internal/conn/dburl"
)

const cronTable = `CREATE TABLE timeouts (
	id      VARBINARY(128) NOT NULL PRIMARY KEY,
	done    TINYINT        NOT NULL DEFAULT 0,
	due_at  BIGINT         NOT NULL,
	payload BLOB           NOT NULL,
	KEY (done, due_at))`

// cronRows is what most shops write for themselves: a table and a loop that scans it.
func cronRows() []harness.Row {
	const about = "a table in MySQL and one scanner, one row a commit over 64 connections; scans every "
	return []harness.Row{
		cronRow(time.Second, harness.Row{Name: "cron", About: about + "second"}),
		cronRow(10*time.Millisecond, harness.Row{Name: "cron-tuned", About: about + "10 ms; MySQL as for wheel-tuned", Tuned: true}),
	}
}

func cronRow(interval time.Duration, row harness.Row) harness.Row {
	row.MaxBurst = 30_000
	row.Work = func(ctx context.Context, url string, post post) error {
		db, err := openCronDB(url)
		for tick := time.Tick(interval); err == nil; {
			var full bool
			if full, err = scan(context.WithoutCancel(ctx), db, post); full && ctx.Err() == nil {
				continue
			}
			select {
			case <-ctx.Done():
				return err
			case <-tick:
			}
		}
		return err
	}
	row.Open = func(mysqld []string) (harness.System, error) {
		if row.Tuned {
			mysqld = slices.Concat(harness.TunedMySQL, mysqld)
		}
		mysql, err := harness.StartMySQL(mysqld)
		if err != nil {
			return nil, err
		}
		c := &cron{Worker: harness.Worker{Row: row.Name, Store: mysql.Server}, mysql: mysql}
		if c.db, err = openCronDB(mysql.URL); err == nil {
			_, err = c.db.Exec(cronTable)
		}
		if err != nil {
			mysql.Close()
			return nil, err
		}
		return c, nil
	}
	return row
}

// openCronDB uses the driver's settings that delayd does, with one round trip for a statement.
func openCronDB(url string) (*sql.DB, error) {
	database, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	return database.Open(harness.Callers), nil
}

// scan sends one page of due rows, and reports whether there may be more.
func scan(ctx context.Context, db *sql.DB, post post) (full bool, err error) {
	const page = 2000
	rows, err := db.QueryContext(ctx, "SELECT id, payload FROM timeouts WHERE done = 0 AND due_at <= ? ORDER BY due_at LIMIT ?", time.Now().UnixMilli(), page)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	var due []harness.Task
	for rows.Next() {
		var t harness.Task
		if err := rows.Scan(&t.ID, &t.Payload); err != nil {
			return false, err
		}
		due = append(due, t)
	}
	if err := rows.Err(); err != nil {
		return false, err
	}
	var group errgroup.Group
	group.SetLimit(harness.Callers)
	for _, t := range due {
		group.Go(func() error {
			if err := post(ctx, t.Payload); err != nil {
				return err
			}
			_, err := markDone(ctx, db, t.ID)
			return err
		})
	}
	return len(due) == page, group.Wait()
}

func markDone(ctx context.Context, db *sql.DB, id string) (changed bool, err error) {
	result, err := db.ExecContext(ctx, "UPDATE timeouts SET done = 1 WHERE id = ? AND done = 0", id)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n == 1, err
}

type cron struct {
	harness.Worker
	mysql *harness.MySQL
	db    *sql.DB
}

func (c *cron) Schedule(ctx context.Context, t harness.Task) error {
	return c.ScheduleBatch(ctx, []harness.Task{t})
}

func (c *cron) ScheduleBatch(ctx context.Context, tasks []harness.Task) error {
	var args []any
	for _, t := range tasks {
		args = append(args, t.ID, t.Due.UnixMilli(), t.Payload)
	}
	_, err := c.db.ExecContext(ctx, "INSERT INTO timeouts (id, due_at, payload) VALUES (?,?,?)"+strings.Repeat(",(?,?,?)", len(tasks)-1), args...)
	return err
}

func (c *cron) Cancel(ctx context.Context, t harness.Task) (bool, error) {
	return markDone(ctx, c.db, t.ID)
}

func (c *cron) Statements(ctx context.Context) (float64, bool, error) { return c.mysql.Statements(ctx) }

func (c *cron) Reset(ctx context.Context) error {
	_, err := c.db.ExecContext(ctx, "TRUNCATE timeouts")
	return err
}

func (c *cron) Close() {
	c.Kill()
	c.db.Close()
	c.mysql.Close()
}
