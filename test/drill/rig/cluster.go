package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	mysqlFailover = "mysql-failover"
	redisSentinel = "redis-sentinel"
	redisCluster  = "redis-cluster"
	rabbitQuorum  = "rabbitmq-quorum"
	vitess        = "vitess"
)

// Clusters lists the setups in which a replicated server loses a member for good, or Vitess a shard for a while.
func Clusters() []string {
	return []string{mysqlFailover, redisSentinel, redisCluster, rabbitQuorum, vitess}
}

func (r *Rig) startCluster(ctx context.Context, setup string) (args []string, err error) {
	var url string
	switch setup {
	case mysqlFailover:
		r.deck = []fault{{"MySQL primary lost", theStore, history.StoreDown, losePrimary}}
		return nil, nil
	case vitess:
		return nil, r.startVitess()
	case redisSentinel:
		r.deck = []fault{{"Redis master lost, under Sentinel", theBroker, "", loseRedisMaster}}
		url, err = r.startSentinels(ctx)
	case redisCluster:
		r.deck = []fault{{"Redis Cluster master lost", theBroker, "", loseRedisMaster}}
		url, err = r.startRedisCluster(ctx)
	default:
		r.deck = []fault{{"RabbitMQ node lost", theBroker, "", func(s strike) (string, error) { return kill(s.brokers[s.random.IntN(3)]) }}}
		url, err = r.startRabbitCluster()
		return []string{"--backend", "dlx", "--amqp", url, "--amqp-queue-type", "quorum"}, err
	}
	return []string{"--backend", "zset", "--redis", url}, err
}

// awaitRedis waits until the reply to a command holds want.
func awaitRedis(ctx context.Context, server *throwaway.Server, want string, command ...any) error {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Protocol: 2})
	defer client.Close()
	return await(ctx, fmt.Sprint(command, " to show ", want), func() error {
		reply, err := client.Do(ctx, command...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), want) {
			err = fmt.Errorf("it shows %v", reply)
		}
		return err
	})
}

// loseRedisMaster kills the first broker, and waits until the second, its replica, has taken over.
func loseRedisMaster(s strike) (string, error) {
	evidence, err := kill(s.brokers[0])
	if err != nil {
		return "", err
	}
	return evidence, awaitRedis(s, s.brokers[1], "role:master", "INFO", "replication")
}

func (r *Rig) startSentinels(ctx context.Context) (url string, err error) {
	master, err := r.startRedis("--repl-diskless-sync-delay", "0")
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(master.Addr)
	replica, err := r.startRedis("--replicaof", host, port)
	if err == nil {
		err = awaitRedis(ctx, replica, "master_link_status:up", "INFO", "replication")
	}
	var addrs []string
	for i := 0; err == nil && i < 3; i++ {
		config := filepath.Join(r.dir, fmt.Sprintf("sentinel-%d.conf", i+1))
		text := "sentinel monitor drill %s %s 2\nsentinel down-after-milliseconds drill 2000\nsentinel failover-timeout drill 5000\n"
		if err = os.WriteFile(config, fmt.Appendf(nil, text, host, port), 0o600); err == nil {
			_, err = r.startRedis(config, "--sentinel")
		}
	}
	if err != nil {
		return "", err
	}
	for _, sentinel := range r.brokers[2:] {
		addrs = append(addrs, sentinel.Addr)
		err = errors.Join(err, awaitRedis(ctx, sentinel, "slaves=1,sentinels=3", "INFO", "sentinel"))
	}
	return fmt.Sprintf("redis+sentinel://%s?master_name=drill&addr=%s", addrs[0], strings.Join(addrs[1:], "&addr=")), err
}

// startRedisCluster starts three masters, each followed by its replica.
func (r *Rig) startRedisCluster(ctx context.Context) (url string, err error) {
	var addrs, ids []string
	for i := range 6 {
		bus, err := freePort()
		if err != nil {
			return "", err
		}
		server, err := r.startRedis("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "2000", "--repl-diskless-sync-delay", "0")
		if err != nil {
			return "", err
		}
		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		id, err := client.Do(ctx, "CLUSTER", "MYID").Text()
		if err == nil && i%2 == 0 {
			err = client.ClusterAddSlotsRange(ctx, 16384*i/6, 16384*(i+2)/6-1).Err()
		}
		client.Close()
		if host, port, _ := net.SplitHostPort(server.Addr); err == nil && i > 0 {
			err = awaitRedis(ctx, r.brokers[0], "OK", "CLUSTER", "MEET", host, port, bus)
		}
		if err != nil {
			return "", err
		}
		addrs, ids = append(addrs, server.Addr), append(ids, id)
	}
	for i := 1; err == nil && i < len(ids); i += 2 {
		if err = awaitRedis(ctx, r.brokers[i], "OK", "CLUSTER", "REPLICATE", ids[i-1]); err == nil {
			err = awaitRedis(ctx, r.brokers[i], "master_link_status:up", "INFO", "replication")
		}
	}
	for _, server := range r.brokers {
		if err == nil {
			err = awaitRedis(ctx, server, "cluster_state:ok", "CLUSTER", "INFO")
		}
	}
	return fmt.Sprintf("redis+cluster://%s?addr=%s", addrs[0], strings.Join(addrs[1:], "&addr=")), err
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func (r *Rig) startRabbitCluster() (urls string, err error) {
	first, err := r.start(&r.brokers, throwaway.RabbitMQ)
	if err != nil {
		return "", err
	}
	urls = first.URL
	for range 2 {
		peer, err := first.StartPeer()
		if err != nil {
			return "", err
		}
		r.brokers, r.closers, urls = append(r.brokers, peer), append(r.closers, peer.Close), urls+","+peer.URL
	}
	return urls, nil
}
