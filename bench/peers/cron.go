package main

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync/atomic"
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

// page is how many rows a scan reads.
const page = 2000

// cronRows is what most shops write for themselves: a table and a loop that scans it.
func cronRows() []harness.Row {
	const about = "a table in MySQL and one scanner, which finishes each page of 2,000 rows in one statement; scans every "
	const often = 10 * time.Millisecond
	together := cronRow(often, nil, harness.Row{
		Name: "cron-together", About: "the 10 ms scanner, closing each page of 2,000 orders in one transaction", Tuned: true, OnlySale: true})
	together.Sale = scanOrders(often, closeTogether)
	return []harness.Row{
		cronRow(time.Second, nil, harness.Row{Name: "cron", About: about + "second"}),
		cronRow(often, nil, harness.Row{Name: "cron-fast", About: about + "10 ms", Tuned: true}),
		cronRow(often, harness.TunedMySQL, harness.Row{Name: "cron-tuned", About: about + "10 ms; MySQL as for wheel-tuned", Tuned: true}),
		together,
	}
}

func cronRow(interval time.Duration, tuning []string, row harness.Row) harness.Row {
	row.Work = func(ctx context.Context, url string, post post) error {
		db, err := openCronDB(url)
		if err != nil {
			return err
		}
		return scanEvery(ctx, interval, func(ctx context.Context) (bool, error) { return scan(ctx, db, post) })
	}
	row.Sale, row.ShopSchema = scanOrders(interval, closeEach), []string{scannerIndex}
	row.Open = func(mysqld []string) (harness.System, error) {
		mysql, err := harness.StartMySQL(slices.Concat(tuning, mysqld))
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

// scanEvery scans until ctx ends, with no pause after a full page.
func scanEvery(ctx context.Context, interval time.Duration, scan func(context.Context) (full bool, err error)) error {
	for tick := time.Tick(interval); ; {
		full, err := scan(context.WithoutCancel(ctx))
		if err != nil || ctx.Err() != nil {
			return err
		}
		if !full {
			select {
			case <-ctx.Done():
				return nil
			case <-tick:
			}
		}
	}
}

// inParallel does each item, 64 at once.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	var taken atomic.Int64
	for range min(harness.Callers, len(items)) {
		group.Go(func() (err error) {
			for i := int(taken.Add(1)); i <= len(items) && err == nil; i = int(taken.Add(1)) {
				err = do(items[i-1])
			}
			return err
		})
	}
	return group.Wait()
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
	if err := rows.Err(); err != nil || len(due) == 0 {
		return false, err
	}
	if err := inParallel(due, func(t harness.Task) error { return post(ctx, t.Payload) }); err != nil {
		return false, err
	}
	_, err = markDone(ctx, db, due...)
	return len(due) == page, err
}

func markDone(ctx context.Context, db *sql.DB, tasks ...harness.Task) (changed bool, err error) {
	ids := make([]any, len(tasks))
	for i, t := range tasks {
		ids[i] = t.ID
	}
	result, err := db.ExecContext(ctx, "UPDATE timeouts FORCE INDEX (PRIMARY) SET done = 1 WHERE id IN (?"+strings.Repeat(",?", len(ids)-1)+") AND done = 0", ids...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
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
	return markDone(ctx, c.db, t)
}

func (c *cron) Statements(ctx context.Context) (float64, bool, error) { return c.mysql.Statements(ctx) }

func (c *cron) ShopURL() string { return c.mysql.URL }

func (c *cron) Reset(ctx context.Context) error {
	_, err := c.db.ExecContext(ctx, "TRUNCATE timeouts")
	return err
}

func (c *cron) Close() {
	c.Kill()
	c.db.Close()
	c.mysql.Close()
}
