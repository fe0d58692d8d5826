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
)

// fault breaks something and heals it. It returns what showed that it had an
// effect, or "" if it had none. An error means that the rig is beyond repair.
type fault struct {
	kind   string
	victim victim
	inject func(strike) (evidence string, err error)
}

// strike is one use of a fault.
type strike struct {
	*Rig
	context.Context
	node   *Node
	random *rand.Rand
	lease  time.Duration
	// borrow waits until a node may be broken, and returns the function that gives it back.
	borrow func(*Node) (giveBack func() error)
}

// pause waits for a seeded time between least and twice that.
func (s strike) pause(least time.Duration) {
	sleep(s, least+time.Duration(s.random.Int64N(int64(least))))
}

// Plan says which faults to start, and when.
type Plan struct {
	Seed  uint64
	Calm  time.Duration // before the first
	Every time.Duration
	Lease time.Duration
	// Until is closed when no more are to start.
	Until <-chan struct{}
}

// Failover reports whether the rig is a cluster, whose one fault is to lose a member.
func (r *Rig) Failover() bool { return r.failover }

// Inject deals faults from a shuffled deck, so that every kind comes up equally
// often. Faults overlap, but one node is always left alone. It returns those
// that had an effect, once all are healed.
func (r *Rig) Inject(ctx context.Context, plan Plan) (faults []history.Fault, err error) {
	var (
		random  = rand.New(rand.NewPCG(plan.Seed, 1<<63))
		running sync.WaitGroup
		mu      sync.Mutex
		locks   = map[any]*sync.Mutex{eachNode: {}, theStore: {}, theBroker: {}, theApp: {}}
		spare   = make(chan struct{}, nodeCount-1)
		hand    []fault
		storeUp = make(chan struct{})
	)
	close(storeUp)
	for _, n := range r.Nodes {
		locks[n] = &sync.Mutex{}
	}
	borrow := func(n *Node) func() error {
		locks[n].Lock()
		spare <- struct{}{}
		return func() error {
			defer locks[n].Unlock()
			defer func() { <-spare }()
			if n.Signal(syscall.Signal(0)) != nil {
				return fmt.Errorf("the node at %s is not running: %w", n.HTTPAddr, cmp.Or(n.Wait(), errors.New("exit status 0")))
			}
			return await(ctx, "a healed node to be ready", func() error { return n.get("/readyz", time.Second, nil) })
		}
	}
	for next := time.After(plan.Calm); ; next = time.After(plan.Every) {
		select {
		case <-next:
		case <-plan.Until:
			running.Wait()
			return faults, err
		}
		select {
		case <-storeUp: // with the store down there is little left to break
		case <-plan.Until:
		}
		if len(hand) == 0 {
			hand = slices.Clone(r.deck)
			random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
		}
		f := hand[0]
		hand = hand[1:]
		s := strike{r, ctx, r.Nodes[random.IntN(nodeCount)], rand.New(rand.NewPCG(random.Uint64(), 0)), plan.Lease, borrow}
		healed := make(chan struct{})
		if f.victim == theStore {
			storeUp = healed
		}
		running.Go(func() {
			defer close(healed)
			record, failure := s.run(f, locks[f.victim], plan.Until)
			mu.Lock()
			defer mu.Unlock()
			if err = errors.Join(err, failure); record.Evidence != "" {
				faults = append(faults, record)
			}
		})
		if r.failover {
			running.Wait()
			return faults, err
		}
	}
}

func (s strike) run(f fault, lock *sync.Mutex, tooLate <-chan struct{}) (record history.Fault, err error) {
	record = history.Fault{Kind: f.kind, StoreDown: f.victim == theStore}
	if f.victim == aNode {
		giveBack := s.borrow(s.node)
		defer func() { err = errors.Join(err, giveBack()) }()
	} else {
		lock.Lock()
		defer lock.Unlock()
	}
	select {
	case <-tooLate:
		return record, nil
	default:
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
