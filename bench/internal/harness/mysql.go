package harness

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// MySQL is a server with default durability: each commit syncs the redo log and the binlog.
type MySQL struct {
	*throwaway.Server
	DB *sql.DB
}

// TunedMySQL is the options that save CPU on a small machine, and give up no durability.
var TunedMySQL = []string{"--binlog-row-image=minimal", "--binlog-cache-size=1M", "--innodb-log-writer-threads=off", "--performance-schema=off"}

// StartMySQL starts one with 1 GB of cache and 1 GB of log, as Postgres has.
func StartMySQL(options []string) (*MySQL, error) {
	if err := throwaway.MySQL.Install(); err != nil {
		return nil, err
	}
	sizes := []string{"--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G", "--max-connections=500"}
	server, err := throwaway.MySQL.Start(slices.Concat(sizes, options)...)
	if err != nil {
		return nil, err
	}
	db, err := throwaway.OpenSQL(server.URL)
	if err != nil {
		server.Close()
		return nil, err
	}
	return &MySQL{server, db}, nil
}

// Close kills the server and deletes its data.
func (m *MySQL) Close() {
	m.DB.Close()
	m.Server.Close()
}

// Statements returns how many statements clients have sent.
func (m *MySQL) Statements(ctx context.Context) (count float64, known bool, err error) {
	err = m.DB.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &count)
	return count, true, err
}

// session runs statements on one connection, which is then discarded with its settings.
func (m *MySQL) session(ctx context.Context, statements ...string) error {
	db, err := throwaway.OpenSQL(m.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
	}
	return nil
}

// clone stores copies of the task with the id "model", numbered from first and
// due a millisecond apart from a time on. Copying what delayd itself wrote keeps
// this in step with the schema. The logs are off meanwhile, for speed.
func (m *MySQL) clone(ctx context.Context, queue string, first, count int, from time.Time) error {
	const chunk, writers = 10_000, 2
	var columns string
	err := m.DB.QueryRowContext(ctx, "SELECT GROUP_CONCAT(column_name) FROM information_schema.columns "+
		"WHERE table_schema = DATABASE() AND table_name = 'delayd_tasks' AND generation_expression = ''").Scan(&columns)
	if err != nil {
		return err
	}
	due := fmt.Sprintf("%d + @first + n", from.UnixMilli())
	values := strings.Split(columns, ",")
	for i, column := range values {
		switch column {
		case "id":
			values[i] = "CONCAT('order-', LPAD(@first + n, 12, '0'))"
		case "wake_at", "due_at":
			values[i] = due
		}
	}
	err = m.session(ctx, "SET sql_log_bin = 0, cte_max_recursion_depth = 100000", "DROP TABLE IF EXISTS bench_model",
		fmt.Sprintf("CREATE TABLE bench_model (PRIMARY KEY (n)) WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d) "+
			"SELECT n, t.* FROM numbers, delayd_tasks t JOIN delayd_queues q ON q.num = t.queue_num WHERE q.name = '%s' AND t.id = 'model'", chunk-1, queue),
		"ALTER INSTANCE DISABLE INNODB REDO_LOG")
	if err != nil {
		return err
	}
	var group errgroup.Group
	for w := range writers {
		statements := []string{"SET sql_log_bin = 0, transaction_isolation = 'READ-COMMITTED'"}
		for at, end := count*w/writers, count*(w+1)/writers; at < end; at += chunk {
			statements = append(statements, fmt.Sprintf("INSERT INTO delayd_tasks (%s) SELECT %s FROM bench_model WHERE n < %d ORDER BY n",
				columns, strings.ReplaceAll(strings.Join(values, ","), "@first", fmt.Sprint(first+at)), end-at))
		}
		group.Go(func() error { return m.session(ctx, statements...) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return m.session(ctx, "ALTER INSTANCE ENABLE INNODB REDO_LOG", "ANALYZE TABLE delayd_tasks")
}
