package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/proxy"
)

// login is for loopback, where a primary and its replica must have the same.
const login = "drill:drill"

// mysqlOptions leave each commit flushed before its reply, as by default.
func mysqlOptions(id int, more ...string) []string {
	return append(more, fmt.Sprint("--server-id=", id), "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--max-connections=1000")
}

func (r *Rig) startMySQL(ctx context.Context, setup string) (err error) {
	replicated := !r.failover || setup == mysqlFailover
	options := mysqlOptions(1, "--performance-schema=0", "--plugin-load-add=semisync_source.so")
	if !replicated {
		options = append(options, "--skip-log-bin")
	}
	if setup == vitess {
		options = append(options, unflushed...)
	}
	r.primary, err = r.start(&r.mysql, throwaway.MySQL, options...)
	if err == nil && replicated {
		err = r.startReplica(ctx, setup == mysqlFailover)
	}
	if err == nil {
		err = administer(ctx, r.primary, "CREATE USER drill IDENTIFIED BY 'drill'", "GRANT ALL ON *.* TO drill")
	}
	if err == nil {
		r.Store, r.toStore, err = r.open("delayd", 4)
	}
	return err
}

// shareMySQL puts the application's database beside the store.
func (r *Rig) shareMySQL(ctx context.Context, schema []string) error {
	err := administer(ctx, r.primary, slices.Concat([]string{"CREATE DATABASE shop", "USE shop"}, schema)...)
	if err == nil {
		r.App, r.toApp, err = r.open("shop", appConnections)
	}
	return err
}

// startReplica makes the primary's commits wait for the replica, if it is to survive a crash.
func (r *Rig) startReplica(ctx context.Context, semisynchronous bool) error {
	options := mysqlOptions(2, "--skip-log-bin", "--relay-log=relay", fmt.Sprint("--performance-schema=", semisynchronous))
	onPrimary := []string{"CREATE USER replica IDENTIFIED BY 'replica'", "GRANT REPLICATION SLAVE ON *.* TO replica"}
	if semisynchronous {
		options = append(options, "--plugin-load-add=semisync_replica.so", "--loose-rpl-semi-sync-replica-enabled=ON")
		// After its timeout, the primary would go on alone.
		onPrimary = append(onPrimary, "SET GLOBAL rpl_semi_sync_source_timeout = 4294967295", "SET GLOBAL rpl_semi_sync_source_enabled = ON")
	}
	replica, err := r.start(&r.mysql, throwaway.MySQL, options...)
	if err != nil {
		return err
	}
	if err := administer(ctx, r.primary, onPrimary...); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(r.primary.Addr)
	return administer(ctx, replica, "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = "+port+
		", SOURCE_USER = 'replica', SOURCE_PASSWORD = 'replica', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1",
		"SET GLOBAL innodb_flush_log_at_trx_commit = 2", // until it is promoted
		"START REPLICA", "SET GLOBAL super_read_only = ON")
}

// switchOver is a planned change of primary. The old one stays up to the end of the
// drill, and answers reads from data that has stopped moving.
func switchOver(s strike) (string, error) {
	var err error
	if s.postgres == nil {
		// With the outbox empty a relay has nothing to write, so no refused write tells it of the change.
		s.toApp.Set(proxy.Stall)
		defer s.toApp.Set(proxy.Pass)
		err = await(s, "the outbox to empty", func() error {
			var rows int
			err := s.Store.QueryRowContext(s, "SELECT COUNT(*) FROM shop.delayd_outbox WHERE error IS NULL").Scan(&rows)
			if err == nil && rows > 0 {
				err = fmt.Errorf("it has %d rows", rows)
			}
			return err
		})
	}
	if err == nil {
		err = administer(s, s.primary, "SET GLOBAL super_read_only = ON")
	}
	if err != nil {
		return "", err
	}
	var written string
	if err := s.Store.QueryRowContext(s, "SELECT @@gtid_executed").Scan(&written); err != nil {
		return "", err
	}
	return "the replica took over at " + written, s.promote("SET @written = '" + written + "'")
}

// losePrimary does what a failover manager would.
func losePrimary(s strike) (string, error) {
	var name, semisync string
	err := s.Store.QueryRowContext(s, "SHOW STATUS LIKE 'Rpl_semi_sync_source_status'").Scan(&name, &semisync)
	if err != nil || semisync != "ON" {
		return "", errors.Join(errors.New("replication is not semi-synchronous"), err)
	}
	evidence, err := kill(s.primary)
	if err != nil {
		return "", err
	}
	return evidence, s.promote("STOP REPLICA IO_THREAD", "SELECT RECEIVED_TRANSACTION_SET INTO @written FROM performance_schema.replication_connection_status")
}

// promote makes the replica the primary, once it has applied the transactions that prepare puts in @written.
func (s strike) promote(prepare ...string) error {
	replica := s.mysql[1]
	ctx, cancel := context.WithTimeout(s, patience)
	defer cancel()
	err := administer(ctx, replica, append(prepare, "DO WAIT_FOR_EXECUTED_GTID_SET(@written)", "STOP REPLICA", "RESET REPLICA ALL",
		"SET GLOBAL innodb_flush_log_at_trx_commit = 1", "SET GLOBAL read_only = OFF")...)
	if err != nil {
		return err
	}
	s.primary = replica
	if s.postgres == nil {
		s.toApp.Redirect(replica.Addr)
	}
	s.toStore.Redirect(replica.Addr)
	return nil
}

func mysqlURL(addrs []string, database string) string {
	return fmt.Sprintf("mysql://%s@%s/%s", login, strings.Join(addrs, ","), database)
}

// open connects to a database of the primary's, through a proxy of its own.
func (r *Rig) open(name string, connections int) (*sql.DB, *proxy.Proxy, error) {
	through, err := r.link(0, r.primary.Addr)
	if err != nil {
		return nil, nil, err
	}
	config, err := mysql.ParseDSN(fmt.Sprintf("%s@tcp(%s)/%s", login, through[0].Addr, name))
	if err != nil {
		return nil, nil, err
	}
	config.InterpolateParams, config.Logger = true, &mysql.NopLogger{}
	config.Params = map[string]string{"transaction_isolation": "'READ-COMMITTED'", "innodb_lock_wait_timeout": "2"}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	r.closers = append(r.closers, func() { db.Close() })
	return db, through[0], nil
}

// administer runs statements in one session of one server.
func administer(ctx context.Context, server *throwaway.Server, statements ...string) error {
	db, err := throwaway.OpenSQL(server.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.40s: %w", statement, err)
		}
	}
	return nil
}
