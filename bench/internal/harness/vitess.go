package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/delayd/delayd/bench/internal/report"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

func vitessRows() (rows []Row) {
	for name, shards := range map[string]int{"vitess-one": 1, "vitess-two": 2, "vitess-four": 4} {
		rows = append(rows, Row{Name: name, About: fmt.Sprintf("the wheel on Vitess, with a MySQL for the small tables and %d for the tasks; run make vitess first", shards),
			delayd: &delaydConfig{backend: "wheel", nodes: 1, shards: shards}})
	}
	slices.SortFunc(rows, func(a, b Row) int { return a.delayd.shards - b.delayd.shards })
	return rows
}

// startVitess empties the shards' MySQLs, which it starts if need be, and puts a new Vitess before them.
func (d *delayd) startVitess(ctx context.Context) (err error) {
	for len(d.shardServers) < d.shards {
		server, err := StartMySQL(nil)
		if err != nil {
			return err
		}
		d.shardServers = append(d.shardServers, server)
	}
	databases := []string{d.mysql.URL}
	for _, server := range d.shardServers {
		if err := server.session(ctx, "DROP DATABASE delayd", "CREATE DATABASE delayd"); err != nil {
			return err
		}
		databases = append(databases, server.URL)
	}
	d.vitess, err = throwaway.StartVitess(databases...)
	return err
}

func (d *delayd) stopVitess() {
	if d.vitess != nil {
		d.vitess.Close()
		d.vitess = nil
	}
}

// shardWork returns the statements and the InnoDB rows, read or written, of the mean shard so far.
func (d *delayd) shardWork(ctx context.Context) (work map[string]float64, err error) {
	if d == nil {
		return nil, nil
	}
	work = map[string]float64{}
	for _, server := range d.shardServers {
		var statements, rows float64
		err = errors.Join(err, server.DB.QueryRowContext(ctx, "SELECT SUM(IF(variable_name = 'Questions', variable_value, 0)), "+
			"SUM(IF(variable_name LIKE 'Innodb\\_rows\\_%', variable_value, 0)) FROM performance_schema.global_status").Scan(&statements, &rows))
		work[report.ShardSQL] += statements / float64(d.shards)
		work[report.ShardRows] += rows / float64(d.shards)
	}
	return work, err
}
