package rig

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/history"
)

// startPostgres gives the application a server of its own, with default durability.
func (r *Rig) startPostgres(ctx context.Context, schema []string) error {
	server, err := r.start(&r.postgres, throwaway.Postgres)
	if err != nil {
		return err
	}
	if err := administer(ctx, server, schema...); err != nil {
		return err
	}
	through, err := r.link(0, server.Addr)
	if err != nil {
		return err
	}
	if r.App, err = throwaway.OpenSQL(r.postgresURL(through) + "?lock_timeout=2s"); err != nil {
		return err
	}
	r.App.SetMaxOpenConns(appConnections)
	r.App.SetMaxIdleConns(appConnections)
	r.toApp, r.closers = through[0], append(r.closers, func() { r.App.Close() })
	return nil
}

func (r *Rig) postgresURL(through links) string {
	return strings.Replace(r.postgres[0].URL, r.postgres[0].Addr, through[0].Addr, 1)
}

// outboxURL returns a node's way to the application's database. A fault of the node's links to MySQL strikes it too.
func (r *Rig) outboxURL(n *Node) (string, error) {
	if r.postgres == nil {
		return mysqlURL(n.store.addrs(), "shop"), nil
	}
	through, err := r.link(storeDelay, r.postgres[0].Addr)
	if err != nil {
		return "", err
	}
	n.store = append(n.store, through...)
	return r.postgresURL(through), nil
}

// postgresCrash stops the relays and the receiver, and so excuses what an outage of the store does.
func postgresCrash() fault {
	return fault{"PostgreSQL crashed", theStore, history.StoreDown, func(s strike) (string, error) {
		server := s.postgres[0]
		evidence := fmt.Sprint("process ", server.Pid())
		server.Kill()
		s.pause(200 * time.Millisecond)
		return evidence, server.Start()
	}}
}
