package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib" // for harness.OpenShop
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/delayd/delayd/bench/internal/harness"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// riverSettings are 0 where River's default holds.
type riverSettings struct {
	workers, pool  int
	poll, cooldown time.Duration
}

func riverRows() []harness.Row {
	const about = "River on Postgres; unique ids; "
	return []harness.Row{
		riverSettings{workers: harness.Callers}.row(harness.Row{
			Name: "river", About: about + "64 workers, otherwise defaults", MaxBurst: 5_000}),
		// Workers beyond the 64 callbacks in flight let it fetch ahead, in large batches.
		riverSettings{workers: 2000, pool: 32, poll: 10 * time.Millisecond, cooldown: 5 * time.Millisecond}.row(harness.Row{
			Name: "river-tuned", About: about + "2,000 workers, polls every 10 ms, cooldown 5 ms, 32 connections", MaxBurst: 50_000, Tuned: true}),
	}
}

func (s riverSettings) row(row harness.Row) harness.Row {
	// River's scheduler looks 5 s ahead every 5 s, and is late for a job that it first sees after its time.
	row.Notice, row.Work = 5500*time.Millisecond, s.work
	row.Open = func([]string) (harness.System, error) {
		// Default durability, and 1 GB of cache and of log, as MySQL has. Autovacuum
		// looks every second, so that no trial runs on the plans of an empty table.
		postgres, err := throwaway.Postgres.Start("--shared-buffers=1GB", "--max-wal-size=1GB", "--max-connections=200", "--autovacuum-naptime=1")
		if err != nil {
			return nil, err
		}
		r := &riverSystem{Worker: harness.Worker{Row: row.Name, Store: postgres}}
		if err := r.connect(context.Background(), s); err != nil {
			r.Close()
			return nil, err
		}
		return r, nil
	}
	return row
}

func (s riverSettings) openPool(ctx context.Context, url string) (*pgxpool.Pool, error) {
	if s.pool > 0 {
		url += fmt.Sprint("?pool_max_conns=", s.pool)
	}
	return pgxpool.New(ctx, url)
}

type timeout struct {
	ID      string `json:"id" river:"unique"`
	Payload string `json:"payload"`
}

func (timeout) Kind() string { return "timeout" }

func (s riverSettings) work(stop context.Context, url string, post post) error {
	ctx := context.WithoutCancel(stop)
	pool, err := s.openPool(ctx, url)
	if err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[timeout]) error {
		return post(ctx, []byte(job.Args.Payload))
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers, FetchPollInterval: s.poll, FetchCooldown: s.cooldown,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: s.workers}},
	})
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	<-stop.Done()
	return client.Stop(ctx)
}

type riverSystem struct {
	harness.Worker
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
	jobs   sync.Map // a task's number to its job's id, which a cancel needs
}

func (r *riverSystem) connect(ctx context.Context, s riverSettings) (err error) {
	if r.pool, err = s.openPool(ctx, r.Store.URL); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(r.pool), nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	r.client, err = river.NewClient(riverpgxv5.New(r.pool), &river.Config{})
	return err
}

func (r *riverSystem) Schedule(ctx context.Context, t harness.Task) error {
	return r.ScheduleBatch(ctx, []harness.Task{t}) // as River's own Insert does
}

func (r *riverSystem) ScheduleBatch(ctx context.Context, tasks []harness.Task) error {
	params := make([]river.InsertManyParams, len(tasks))
	for i, t := range tasks {
		params[i] = river.InsertManyParams{
			Args:       timeout{t.ID, string(t.Payload)},
			InsertOpts: &river.InsertOpts{ScheduledAt: t.Due, UniqueOpts: river.UniqueOpts{ByArgs: true}},
		}
	}
	inserted, err := r.client.InsertMany(ctx, params)
	for i, result := range inserted {
		r.jobs.Store(tasks[i].Number, result.Job.ID)
	}
	return err
}

func (r *riverSystem) Cancel(ctx context.Context, t harness.Task) (bool, error) {
	id, _ := r.jobs.Load(t.Number)
	job, err := r.client.JobCancel(ctx, id.(int64))
	return err == nil && job.State == rivertype.JobStateCancelled, err
}

// Analyze does not wait for autovacuum, which may hear of a short load too late: on the
// statistics of the trial before, the scheduler's query can run into its 30 s timeout.
func (r *riverSystem) Analyze(ctx context.Context) error {
	_, err := r.pool.Exec(ctx, "ANALYZE river_job")
	return err
}

// ShopURL puts the orders beside the jobs, as River's users do.
func (r *riverSystem) ShopURL() string { return r.Store.URL }

func (r *riverSystem) Reset(ctx context.Context) error {
	r.jobs.Clear()
	_, err := r.pool.Exec(ctx, "TRUNCATE river_job, river_leader")
	return err
}

func (r *riverSystem) Close() {
	r.Kill()
	if r.pool != nil {
		r.pool.Close()
	}
	r.Store.Close()
}
