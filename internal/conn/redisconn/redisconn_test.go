package redisconn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/testenv"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	addr := testenv.StartRedis(t, "--requirepass", "hunter@2").Addr
	for _, url := range []string{
		"redis://:hunter%402@" + addr, "redis://default:hunter@2@" + addr + "/2", " REDIS://hunter%402@" + addr + "/\n",
	} {
		client, err := redisconn.New(url)
		require.NoError(t, err, url)
		_, err = client.Identity(t.Context())
		require.NoError(t, err, url)
		require.NoError(t, client.Close())
	}
}

func TestAWrongURLNamesItsCauseAndShowsNoSecret(t *testing.T) {
	server := testenv.StartRedis(t, "--requirepass", "right")
	cluster := testenv.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", testenv.FreePort(t))
	addr := server.Addr
	refused := func(url, cause string) {
		client, err := redisconn.New(url)
		if err == nil {
			defer client.Close()
			_, err = client.Identity(t.Context())
		}
		require.ErrorContains(t, err, cause, url)
		assert.NotRegexp(t, "hunter|\n", err.Error())
	}
	refused(addr, "must start with one of redis://")
	refused("hunter@"+addr, "must start with one of redis://")
	refused("redis://:hunter@", "names no host")
	refused("redis://"+addr, "refused the login")
	refused("redis://:hunter@"+addr, "refused the login")
	refused("redis://:hunter%zz@"+addr, "%25")
	refused("redis://:123/hunter@"+addr, "%2F")
	refused("redis://:123?hunter@"+addr, "%3F")
	refused("redis://:123#hunter@"+addr, "%23")
	refused("redis://:hunter@"+addr+"/zero", "invalid database number")
	refused("redis://:right@"+addr+"/99", "DB index is out of range")
	refused("redis://:hunter@"+addr+"?pool=1", "unexpected option: pool")
	refused("redis+sentinel://:hunter@"+addr, "?master_name=")
	refused("redis+cluster://:right@"+addr, "cluster support disabled")
	refused(cluster.URL, "start the URL with redis+cluster://")
	server.Kill()
	refused("redis://:hunter@"+addr, "connection refused")
}
