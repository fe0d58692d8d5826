package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"sync"
	"time"

	"github.com/beanstalkd/go-beanstalk"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/bench/internal/harness"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// beanstalkdRows has one row, because beanstalkd has nothing to tune but its syncing.
func beanstalkdRows() []harness.Row {
	return []harness.Row{{
		Name: "beanstalkd", About: "beanstalkd with -f0; 64 connections; no unique ids; delays rounded up to its whole seconds",
		Tuned: true, NoBatches: true, MaxBurst: 30_000, Work: workBeanstalkd,
		Open: func([]string) (harness.System, error) {
			b := &beanstalkd{Worker: harness.Worker{Row: "beanstalkd"}}
			return b, b.open()
		},
	}}
}

func workBeanstalkd(ctx context.Context, addr string, post post) error {
	group, ctx := errgroup.WithContext(ctx)
	for range harness.Callers {
		group.Go(func() error {
			conn, err := beanstalk.Dial("tcp", addr)
			if err != nil {
				return err
			}
			defer conn.Close()
			for ctx.Err() == nil {
				id, payload, err := conn.Reserve(time.Second)
				if errors.Is(err, beanstalk.ErrTimeout) {
					continue
				}
				if err == nil {
					err = post(ctx, payload)
				}
				if err == nil {
					err = conn.Delete(id)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

type beanstalkd struct {
	harness.Worker
	idle chan *beanstalk.Conn
	jobs sync.Map // a task's number to its job's id, which a cancel needs
}

func (b *beanstalkd) open() error {
	program, err := exec.LookPath("beanstalkd")
	if err != nil {
		return fmt.Errorf("%w; run `apt-get install beanstalkd`", err)
	}
	idle := make(chan *beanstalk.Conn, harness.Callers)
	server, err := throwaway.StartProgram("beanstalkd", func(dir, addr string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(addr)
		return exec.Command(program, "-l", host, "-p", port, "-b", dir, "-f0")
	}, func(s *throwaway.Server) error {
		s.URL = s.Addr
		for len(idle) < cap(idle) {
			conn, err := beanstalk.Dial("tcp", s.Addr)
			if err != nil {
				return err
			}
			idle <- conn
		}
		return nil
	})
	if err == nil {
		b.Store, b.idle = server, idle
	}
	return err
}

func (b *beanstalkd) Schedule(ctx context.Context, t harness.Task) error {
	conn := <-b.idle
	defer func() { b.idle <- conn }()
	id, err := conn.Put(t.Payload, 0, max(time.Until(t.Due)+time.Second-1, 0).Truncate(time.Second), time.Minute)
	b.jobs.Store(t.Number, id)
	return cmp.Or(err, ctx.Err())
}

func (b *beanstalkd) ScheduleBatch(ctx context.Context, tasks []harness.Task) error {
	return oneByOne(ctx, b, tasks)
}

func (b *beanstalkd) Cancel(_ context.Context, t harness.Task) (bool, error) {
	conn := <-b.idle
	defer func() { b.idle <- conn }()
	id, _ := b.jobs.Load(t.Number)
	err := conn.Delete(id.(uint64))
	if errors.Is(err, beanstalk.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (b *beanstalkd) Reset(context.Context) error {
	b.Close()
	b.jobs.Clear()
	return b.open()
}

func (b *beanstalkd) Close() {
	b.Kill()
	for len(b.idle) > 0 {
		(<-b.idle).Close()
	}
	b.Store.Close()
}
