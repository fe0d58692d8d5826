// Package redisconn connects to a single Redis, one behind Sentinel, or a Cluster.
package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/delayd/delayd/internal/conn/serverurl"
)

// go-redis logs every failed dial to stderr. The backends log each outage once.
var silenceLibrary = sync.OnceFunc(logging.Disable)

// noRetries keeps go-redis from hiding a lost reply by sending the command again.
const noRetries = -1

// Client is a connection pool to whichever kind of Redis the URL named.
type Client struct {
	redis.UniversalClient
	scheme, host string
}

// New checks a URL, and connects to nothing until it is used. Its errors never show the password.
func New(rawURL string) (*Client, error) {
	silenceLibrary()
	u, err := serverurl.Parse(rawURL, "redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster")
	if err != nil {
		return nil, err
	}
	pool, err := newPool(*u)
	if err != nil {
		return nil, err
	}
	return &Client{UniversalClient: pool, scheme: u.Scheme, host: u.Host}, nil
}

// explain gives a failure its mend.
func (c *Client) explain(err error) error {
	if redis.IsAuthError(err) {
		return fmt.Errorf("the Redis at %s refused the login; check the user and password in %s://user:password@host (%w)", c.host, c.scheme, err)
	}
	return fmt.Errorf("cannot use the Redis at %s; check that it is running, and the URL in --redis (%w)", c.host, err)
}

func newPool(u url.URL) (redis.UniversalClient, error) {
	var kind string
	u.Scheme, kind, _ = strings.Cut(u.Scheme, "+")
	if _, has := u.User.Password(); !has && u.User != nil {
		u.User = url.UserPassword("", u.User.Username()) // as redis-cli reads redis://password@host
	}
	switch kind {
	case "cluster":
		options, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.MaxRetries = true, noRetries
		verifyEachHost(options.TLSConfig)
		return redis.NewClusterClient(options), nil
	case "sentinel":
		options, err := redis.ParseFailoverURL(u.String())
		if err != nil {
			return nil, err
		}
		if options.MasterName == "" {
			return nil, errors.New("the URL names no master; add ?master_name=mymaster")
		}
		// go-redis gives the URL's login to the sentinels alone.
		options.Username = cmp.Or(options.Username, options.SentinelUsername)
		options.Password = cmp.Or(options.Password, options.SentinelPassword)
		options.ContextTimeoutEnabled, options.MaxRetries = true, noRetries
		verifyEachHost(options.TLSConfig)
		return redis.NewFailoverClient(options), nil
	default:
		options, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.MaxRetries = true, noRetries
		return redis.NewClient(options), nil
	}
}

// verifyEachHost has a certificate checked against the host that was dialled, not the URL's first.
func verifyEachHost(config *tls.Config) {
	if config != nil {
		config.ServerName = ""
	}
}

// EachMaster calls visit for all the servers that take writes, concurrently, and waits for it.
func (c *Client) EachMaster(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if cluster, ok := c.UniversalClient.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, c.UniversalClient.(*redis.Client))
}

// Identity names the processes that take writes. It changes with a restart or
// a failover, either of which can lose writes that were acknowledged.
func (c *Client) Identity(ctx context.Context) (string, error) {
	_, clustered := c.UniversalClient.(*redis.ClusterClient)
	var mu sync.Mutex
	var runs []string
	err := c.EachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		info := master.InfoMap(ctx, "server")
		if err := info.Err(); err != nil {
			return err
		}
		// Valkey calls it server_mode.
		mode := cmp.Or(info.Item("Server", "redis_mode"), info.Item("Server", "server_mode"))
		if mode == "sentinel" || mode == "cluster" && !clustered {
			return fmt.Errorf("it runs in %[1]s mode; start the URL with redis+%[1]s://", mode)
		}
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, info.Item("Server", "run_id"))
		return nil
	})
	if err != nil {
		return "", c.explain(err)
	}
	slices.Sort(runs)
	return strings.Join(runs, " "), nil
}

// Witness notices when Redis has been replaced. It is not safe for concurrent use.
type Witness struct{ identity string }

// Replaced reports whether the Identity differs from that at the last call.
func (w *Witness) Replaced(ctx context.Context, c *Client) (bool, error) {
	identity, err := c.Identity(ctx)
	if err != nil {
		return false, err
	}
	before := w.identity
	w.identity = identity
	return before != "" && before != identity, nil
}
