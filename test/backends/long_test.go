//go:build long

package backends_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/dlxqueue"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

const (
	slack    = 0
	password = "s3cret"
)

var redisBackends = []string{"zset", "expiry"}

func TestOnQuorumQueues(t *testing.T) {
	b := backend{"dlx", testenv.RabbitMQ(t), dlxqueue.Quorum}
	conform(t, b)
	burst(t, b)
}

func startLockedRedis(t *testing.T, options ...string) *testenv.Server {
	return testenv.StartRedis(t, slices.Concat([]string{"--requirepass", password, "--masterauth", password}, notifications, options)...)
}

func TestOnRedisCluster(t *testing.T) {
	together(t, redisBackends, func(t *testing.T, name string) {
		var masters []*redis.Client
		for _, slots := range [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}} {
			bus := testenv.FreePort(t)
			server := startLockedRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
			master := redisClient(t, server.Addr, password)
			require.NoError(t, master.ClusterAddSlotsRange(t.Context(), slots[0], slots[1]).Err())
			host, port, _ := net.SplitHostPort(server.Addr)
			for _, other := range masters {
				require.NoError(t, other.Do(t.Context(), "CLUSTER", "MEET", host, port, bus).Err())
			}
			masters = append(masters, master)
		}
		for _, master := range masters {
			eventually(t, "the cluster has formed", func() bool {
				return strings.Contains(master.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
			})
		}
		b := backend{name: name, url: fmt.Sprintf("redis+cluster://:%s@%s?addr=%s", password, masters[0].Options().Addr, masters[1].Options().Addr)}
		conform(t, b)

		t.Run("every master takes a share", func(t *testing.T) {
			for _, master := range masters {
				require.NoError(t, master.FlushAll(t.Context()).Err())
			}
			q := newQueue(t, startEngine(t, testenv.Store(t), b, noSweep).node, time.Minute)
			q.series("far", 200, time.Now().Add(time.Hour), 0)
			for _, master := range masters {
				eventually(t, "the master has keys", func() bool { return master.DBSize(t.Context()).Val() > 0 })
			}
		})
	})
}

func TestOnRedisSentinel(t *testing.T) {
	together(t, redisBackends, func(t *testing.T, name string) {
		master := startLockedRedis(t, "--repl-diskless-sync-delay", "0")
		host, port, _ := net.SplitHostPort(master.Addr)
		replica := redisClient(t, startLockedRedis(t, "--replicaof", host, port).Addr, password)
		eventually(t, "the replica follows", func() bool {
			return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
		})
		config := filepath.Join(t.TempDir(), "sentinel.conf")
		require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
			"sentinel monitor shop %s %s 1\nsentinel auth-pass shop %s\nsentinel down-after-milliseconds shop 3000\n", host, port, password), 0o600))
		sentinel := testenv.StartRedis(t, config, "--sentinel")
		b := backend{name: name, url: fmt.Sprintf("redis+sentinel://:%s@%s?master_name=shop", password, sentinel.Addr)}
		conform(t, b)

		t.Run("after a failover the new master takes over", func(t *testing.T) {
			q := newQueue(t, startEngine(t, testenv.Store(t), b, noSweep).node, time.Minute)
			q.settle(q.node)
			master.Kill()
			q.awaitBackend(q.ticking())
		})
	})
}

func TestOverTLS(t *testing.T) {
	// httptest has a self-signed certificate for 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	together(t, remoteBackends, func(t *testing.T, name string) {
		port := testenv.FreePort(t)
		b := backend{name, fmt.Sprintf("rediss://:%s@127.0.0.1:%s", password, port), dlxqueue.Classic}
		if name == "dlx" {
			testenv.StartRabbitMQ(t, "listeners.ssl.1 = 127.0.0.1:"+port, "ssl_options.certfile = "+certFile, "ssl_options.keyfile = "+keyFile)
			b.url = "amqps://guest:guest@127.0.0.1:" + port
		} else {
			startLockedRedis(t, "--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no")
		}
		distrustful, err := b.open(duelist.New(), slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		eventually(t, "the certificate is refused", func() bool {
			return strings.Contains(fmt.Sprint(distrustful.Err()), "certificate signed by unknown authority")
		})
		require.NoError(t, distrustful.Close())

		_, n := startProcess(t, testenv.Store(t), b, "SSL_CERT_FILE="+certFile)
		newQueue(t, n, time.Minute).settle(n)
	})
}
