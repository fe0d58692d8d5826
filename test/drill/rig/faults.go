package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/history"
	"github.com/delayd/delayd/test/drill/proxy"
)

func commonFaults() []fault {
	store := func(s strike) links { return s.node.store }
	return []fault{
		{"node killed", aNode, history.NodeLost, killNode},
		{"node frozen past its lease", aNode, history.NodeLost, freezeNode},
		{"rolling restart", eachNode, "", rollingRestart},
		{"node's clock stepped", aNode, "", stepClock},
		{"MySQL killed", theStore, history.StoreDown, func(s strike) (string, error) { return s.crash(s.primary, 200*time.Millisecond) }},
		{"MySQL connections cut", aNode, "", through(store, proxy.Cut, 500*time.Millisecond)},
		{"MySQL connections stalled", aNode, "", through(store, proxy.Stall, 3*time.Second)},
		{"node's commits unanswered", aNode, "", through(store, proxy.LoseCommits, time.Second)},
		{"application's commits unanswered", theApp, "", through(func(s strike) links { return links{s.toApp} }, proxy.LoseCommits, 200*time.Millisecond)},
	}
}

func brokerFaults(name string) []fault {
	broker := func(s strike) links { return s.node.broker }
	return []fault{
		{name + " killed", theBroker, "", func(s strike) (string, error) { return s.crash(s.brokers[0], 2*time.Second) }},
		{"node started while " + name + " is down", theBroker, history.NodeLost, startWithoutBroker},
		{name + " connections cut", aNode, "", through(broker, proxy.Cut, 500*time.Millisecond)},
		{name + " connections stalled", aNode, "", through(broker, proxy.Stall, 2*time.Second)},
	}
}

func redisFaults() []fault {
	return append(brokerFaults("Redis"), fault{"Redis flushed", theBroker, "", flushRedis})
}

func rabbitFaults() []fault {
	return append(brokerFaults("RabbitMQ"),
		fault{"RabbitMQ queues deleted", theBroker, "", deleteQueues}, fault{"RabbitMQ memory alarm", theBroker, "", memoryAlarm})
}

// counted is evidence only if there were any.
func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n, " ", what)
}

func through(pick func(strike) links, mode proxy.Mode, least time.Duration) func(strike) (string, error) {
	return func(s strike) (string, error) {
		for _, p := range pick(s) {
			p.Set(mode)
		}
		s.pause(least)
		hits := 0
		for _, p := range pick(s) {
			hits += p.Set(proxy.Pass)
		}
		return counted(hits, "hits in the proxy"), nil
	}
}

type process interface {
	Signal(os.Signal) error
	Wait() error
	Pid() int
}

// kill fails if the process has died by itself.
func kill(p process) (evidence string, err error) {
	if err := p.Signal(syscall.SIGKILL); err != nil {
		return "", fmt.Errorf("it had already ended: %w", err)
	}
	return fmt.Sprintf("process %d, %v", p.Pid(), p.Wait()), nil
}

func (s strike) crash(server *throwaway.Server, down time.Duration) (string, error) {
	evidence, err := kill(server)
	if err != nil {
		return "", err
	}
	s.pause(down)
	return evidence, server.Start()
}

// revive does as a supervisor would: the store may be down.
func (s strike) revive(n *Node) error {
	return await(s, "a node to start", n.Start)
}

func killNode(s strike) (string, error) {
	evidence, err := kill(s.node)
	if err != nil {
		return "", err
	}
	s.pause(time.Second)
	return evidence, s.revive(s.node)
}

// startWithoutBroker gives a node one chance to start, and to be ready, with only the store up.
func startWithoutBroker(s strike) (evidence string, err error) {
	defer s.reserve(theStore)()
	giveBack := s.borrow(s.node)
	defer func() { err = errors.Join(err, giveBack()) }()
	if _, err := kill(s.brokers[0]); err != nil {
		return "", err
	}
	evidence, err = kill(s.node)
	if err == nil {
		err = s.node.Start()
	}
	if err == nil {
		err = s.node.awaitReady(s)
	}
	s.pause(time.Second)
	if restartErr := s.brokers[0].Start(); err == nil || restartErr != nil {
		return evidence, errors.Join(err, restartErr)
	}
	return "", errors.Join(fmt.Errorf("the node needs more than the store: %.200s", err.Error()), s.revive(s.node))
}

func freezeNode(s strike) (string, error) {
	if err := s.node.Signal(syscall.SIGSTOP); err != nil {
		return "", err
	}
	// Long enough for another node to take its tasks and finish them.
	frozen := s.lease + 3*time.Second
	evidence := ""
	if err := s.node.get("/healthz", frozen, nil); errors.Is(err, context.DeadlineExceeded) {
		evidence = fmt.Sprint("silent for ", frozen)
	}
	return evidence, s.node.Signal(syscall.SIGCONT)
}

func rollingRestart(s strike) (string, error) {
	for _, n := range s.Nodes {
		giveBack := s.borrow(n)
		err := n.Stop()
		if err != nil {
			err = fmt.Errorf("SIGTERM did not end a node cleanly: %w", err)
		}
		if err = errors.Join(err, s.revive(n), giveBack()); err != nil {
			return "", err
		}
	}
	return counted(len(s.Nodes), "nodes ended with status 0"), nil
}

// stepClock steps a node's clock to and fro, and leaves it skewed.
func stepClock(s strike) (string, error) {
	const acknowledgement = "the clock is now off by"
	before := strings.Count(s.node.Logs(), acknowledgement)
	for _, sign := range []int{1, -1, 2*s.random.IntN(2) - 1} {
		size := []time.Duration{time.Second, 3 * time.Second, time.Minute, time.Hour}[s.random.IntN(4)]
		if err := os.WriteFile(s.node.skewFile, []byte((time.Duration(sign) * size).String()), 0o600); err != nil {
			return "", err
		}
		s.pause(500 * time.Millisecond)
	}
	return counted(strings.Count(s.node.Logs(), acknowledgement)-before, "steps"), nil
}

func flushRedis(s strike) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: s.brokers[0].Addr})
	defer client.Close()
	keys := client.DBSize(s).Val()
	return counted(int(keys), "keys"), client.FlushAll(s).Err()
}

func deleteQueues(s strike) (string, error) {
	var deployment string
	if err := await(s, "the store", func() error {
		return s.Store.QueryRowContext(s, "SELECT name FROM delayd_deployment").Scan(&deployment)
	}); err != nil {
		return "", err
	}
	conn, err := amqp.Dial(s.brokers[0].URL)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return "", err
	}
	lost := 0
	// The rungs that the workload's delays use, and the queue that they all lead to.
	for _, name := range []string{"expired", "25ms", "50ms", "100ms", "200ms", "500ms", "1s", "2s", "5s"} {
		n, err := channel.QueueDelete("delayd."+deployment+".classic."+name, false, false, false)
		if err != nil {
			break // the broker can itself crash in deleting a busy queue
		}
		lost += n
	}
	return counted(lost, "messages"), nil
}

func memoryAlarm(s strike) (evidence string, err error) {
	broker := s.brokers[0]
	const acknowledgement = "memory resource limit alarm set"
	before := strings.Count(broker.Logs(), acknowledgement)
	if err := broker.Rabbitmqctl("set_vm_memory_high_watermark", "absolute", "1MB"); err != nil {
		return "", err
	}
	s.pause(2 * time.Second)
	err = broker.Rabbitmqctl("set_vm_memory_high_watermark", "0.6")
	return counted(strings.Count(broker.Logs(), acknowledgement)-before, "alarm in the broker's log"), err
}
