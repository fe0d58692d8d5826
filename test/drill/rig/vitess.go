package rig

import (
	"time"

	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/history"
)

// unflushed spares the CPU, of which Vitess leaves little. A commit that has reached the operating system still survives a kill.
var unflushed = []string{"--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0", "--innodb-log-writer-threads=OFF"}

// startVitess gives each of two shards a MySQL. It leaves the small tables, and the application, on the primary.
func (r *Rig) startVitess() error {
	databases := []string{r.primary.URL}
	r.Tasks = nil
	for i := range 2 {
		server, err := r.start(&r.shards, throwaway.MySQL, append(mysqlOptions(10+i, "--performance-schema=0"), unflushed...)...)
		if err != nil {
			return err
		}
		db, err := throwaway.OpenSQL(server.URL)
		if err != nil {
			return err
		}
		databases, r.Tasks, r.closers = append(databases, server.URL), append(r.Tasks, db), append(r.closers, func() { db.Close() })
	}
	v, err := throwaway.StartVitess(databases...)
	if err != nil {
		return err
	}
	r.vitess, r.closers = v, append(r.closers, v.Close)
	r.deck = []fault{{"a shard's MySQL killed", theStore, history.ShardDown, loseShard}}
	return nil
}

// loseShard keeps it down for long enough that a task that waited for it would be plainly late.
func loseShard(s strike) (string, error) {
	evidence, err := s.crash(s.shards[history.LostShard], 8*time.Second)
	if err != nil {
		return "", err
	}
	return evidence, await(s, "the shard's tablet", s.vitess.Serving)
}
