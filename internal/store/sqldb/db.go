// Package sqldb connects to the store's database: MySQL, MariaDB, Vitess or SQLite. It has what every
// statement needs: pools with time limits, the dialect, the store's clock, its health, and its schema.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/store/clock"
	"github.com/delayd/delayd/internal/task"
)

// DB is safe for concurrent use.
type DB struct {
	dialect
	Database   *dburl.Database
	clock      *clock.Clock
	clockSteps chan clock.Step
	Log        *slog.Logger
	deployment string

	LacksSkipLocked bool
	shards          *shards

	// Separate pools, so that neither a slow report nor a full pool is taken for an outage.
	Main, Reports     Pool
	heartbeat         *sql.DB
	spareHeartbeatRow bool // used only by the heartbeat
	health            health
}

// Open connects to a database whose schema is current.
func Open(ctx context.Context, database *dburl.Database, log *slog.Logger) (*DB, error) {
	s := &DB{dialect: dialectOf(database), Database: database, Log: log, heartbeat: database.Open(1)}
	s.clock, s.clockSteps = clock.New(s.noteStep), make(chan clock.Step, 16)
	s.Main = Pool{db: database.Open(s.Writers), Timeout: 5 * time.Second, health: &s.health}
	s.Reports = Pool{db: database.Open(8), Timeout: time.Minute, health: &s.health}

	err := checkSchema(ctx, database, s.heartbeat)
	if err == nil {
		err = s.heartbeat.QueryRowContext(ctx, "SELECT name FROM delayd_deployment").Scan(&s.deployment)
	}
	if err == nil {
		err = s.suitVitess(ctx)
	}
	if err == nil {
		err = s.ping(ctx)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", database, err)
	}
	if err := database.MakePrivate(); err != nil {
		log.Warn("other users can read the store's files, which hold secrets; make this user their owner", "error", err)
	}
	s.warnOfServer(ctx)
	s.report(s.tryWrite(ctx))
	return s, nil
}

// leastPacket holds one task of the largest size, escaped, with its history.
const leastPacket = 1 << 20

// warnOfServer says what the server lacks. That is no reason to refuse it, since most tasks never meet the lack.
func (s *DB) warnOfServer(ctx context.Context) {
	if s.Database.SQLite {
		return
	}
	if size := s.Database.MaxStatement(); size < leastPacket {
		s.Log.Warn("the store's max_allowed_packet is too small for the largest task: such a task is refused, and stalls an outbox; set it to 4M or more",
			"max_allowed_packet", size)
	}
	// Asked by trying it, because a proxy reports a version of its own.
	_, err := s.heartbeat.ExecContext(ctx, "SELECT 1 FROM delayd_deployment WHERE singleton = 0 FOR UPDATE SKIP LOCKED")
	s.LacksSkipLocked = isMySQL(err, syntaxError)
	if s.LacksSkipLocked {
		s.Log.Warn("the store is older than MySQL 8.0 or MariaDB 10.6, so one row that another session locks can stall its whole queue; upgrade it")
	}
}

// Close releases the connections.
func (s *DB) Close() error {
	return errors.Join(s.Main.db.Close(), s.Reports.db.Close(), s.heartbeat.Close())
}

// Now estimates the store's clock, without a round trip.
func (s *DB) Now() task.Millis { return s.clock.Now() }

// Deployment returns the random name that the store got when it was created.
func (s *DB) Deployment() string { return s.deployment }

// ClockSteps yields the steps of the store's clock that this node has seen. It is for one receiver.
func (s *DB) ClockSteps() <-chan clock.Step { return s.clockSteps }

func (s *DB) noteStep(step clock.Step) {
	s.Log.Warn("the store's clock has stepped, or else this node's", "by", step.By.Round(time.Second).String(), "to", step.To.String())
	select {
	case s.clockSteps <- step:
	default: // nobody is mending
	}
}

// ReadNow returns the store's time, rounded up.
func (s *DB) ReadNow(ctx context.Context) (task.Millis, error) {
	return s.ReadNowWith(ctx, s.NoTable, nil)
}

// ReadNowWith also reads more columns of one row. rest is the query from those columns on.
func (s *DB) ReadNowWith(ctx context.Context, rest string, args []any, into ...any) (task.Millis, error) {
	now, err := s.clock.Read(func() (now task.Millis, err error) {
		err = s.OnPrimary(func(writable *bool) error {
			_, err := s.Main.Row(ctx, "SELECT "+s.Database.WritableSQL()+", "+s.NowSQL+rest, args, append([]any{writable, &now}, into...)...)
			return err
		})
		return now, err
	})
	return now + 1, RefusalOf(err)
}
