package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/delayd/delayd/test/drill/history"
)

// victim is what a fault has to itself while it lasts.
type victim int

const (
	aNode victim = iota
	eachNode
	theStore
	theBroker
	theApp
	aWorker
)

// fault breaks something and heals it. It returns what showed that it had an
// effect, or "" if it had none. An error means that the rig is beyond repair.
type fault struct {
	kind   string
	victim victim
	harm   history.Harm
	inject func(strike) (evidence string, err error)
}

// strike is one use of a fault.
type strike struct {
	*Injector
	context.Context
	node   *Node
	random *rand.Rand
}

// pause waits for a seeded time between least and twice that.
func (s strike) pause(least time.Duration) {
	sleep(s, least+time.Duration(s.random.Int64N(int64(least))))
}

// Injector deals faults from a shuffled deck, so that every kind comes up equally often.
type Injector struct {
	*Rig
	lease    time.Duration
	shuffler *rand.Rand
	hand     []fault
	locks    map[any]*sync.Mutex // by victim, or by node
	spare    chan struct{}       // a place for each node that may be broken
}

// Injector returns the rig's faults, in an order that the seed decides.
func (r *Rig) Injector(seed uint64, lease time.Duration) *Injector {
	in := &Injector{
		Rig: r, lease: lease, shuffler: rand.New(rand.NewPCG(seed, 1<<63)), spare: make(chan struct{}, nodeCount-1),
		locks: map[any]*sync.Mutex{eachNode: {}, theStore: {}, theBroker: {}, theApp: {}, aWorker: {}},
	}
	for _, n := range r.Nodes {
		in.locks[n] = &sync.Mutex{}
	}
	return in
}

// Failover reports whether the rig is a cluster, whose one fault is to lose a member.
func (r *Rig) Failover() bool { return r.failover }

// LoseMember injects a cluster's one fault.
func (in *Injector) LoseMember(ctx context.Context) (history.Fault, error) {
	return in.newStrike(ctx).run(in.deck[0], nil)
}

// SwitchOver moves MySQL's writes to the replica. A rig that is no cluster can do so once.
func (in *Injector) SwitchOver(ctx context.Context) (history.Fault, error) {
	return in.newStrike(ctx).run(fault{"MySQL switched over", theStore, history.StoreDown, switchOver}, nil)
}

// Storm starts count faults, or fewer if until is closed. They overlap, but one node
// is always left alone. It returns those that had an effect, once all are healed.
func (in *Injector) Storm(ctx context.Context, count int, every time.Duration, until <-chan struct{}) (faults []history.Fault, err error) {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
	)
	for ; count > 0 && !closed(until); count-- {
		f, s := in.deal(), in.newStrike(ctx)
		next, healed := time.After(every), make(chan struct{})
		running.Go(func() {
			defer close(healed)
			record, failure := s.run(f, until)
			mu.Lock()
			defer mu.Unlock()
			if err = errors.Join(err, failure); record.Evidence != "" {
				faults = append(faults, record)
			}
		})
		if f.victim == theStore {
			<-healed // with the store down there is little left to break
		}
		select {
		case <-next:
		case <-until:
		}
	}
	running.Wait()
	return faults, err
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (in *Injector) deal() fault {
	if len(in.hand) == 0 {
		in.hand = slices.Clone(in.deck)
		in.shuffler.Shuffle(len(in.hand), func(i, j int) { in.hand[i], in.hand[j] = in.hand[j], in.hand[i] })
	}
	f := in.hand[0]
	in.hand = in.hand[1:]
	return f
}

func (in *Injector) newStrike(ctx context.Context) strike {
	return strike{in, ctx, in.Nodes[in.shuffler.IntN(nodeCount)], rand.New(rand.NewPCG(in.shuffler.Uint64(), 0))}
}

// reserve waits until no other fault has the victim, and keeps them from it.
func (s strike) reserve(v victim) (release func()) {
	s.locks[v].Lock()
	return s.locks[v].Unlock
}

// borrow waits until a node may be broken, and returns the function that gives it back.
func (s strike) borrow(n *Node) (giveBack func() error) {
	s.locks[n].Lock()
	s.spare <- struct{}{}
	return func() error {
		defer s.locks[n].Unlock()
		defer func() { <-s.spare }()
		if n.Signal(syscall.Signal(0)) != nil {
			return fmt.Errorf("the node at %s is not running: %w", n.HTTPAddr, cmp.Or(n.Wait(), errors.New("exit status 0")))
		}
		return n.awaitReady(s)
	}
}

func (s strike) run(f fault, tooLate <-chan struct{}) (record history.Fault, err error) {
	record = history.Fault{Kind: f.kind, Harm: f.harm}
	if f.victim == aNode {
		giveBack := s.borrow(s.node)
		defer func() { err = errors.Join(err, giveBack()) }()
	} else {
		defer s.reserve(f.victim)()
	}
	if closed(tooLate) {
		return record, nil
	}
	record.From = history.Now()
	record.Evidence, err = f.inject(s)
	record.To = history.Now()
	if f.victim == aNode && record.Evidence != "" {
		record.Evidence = fmt.Sprintf("node %d: %s", slices.Index(s.Nodes, s.node)+1, record.Evidence)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", f.kind, err)
	}
	return record, err
}
