package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv/duelist"
)

func TestWrongBackendFlagsNameTheMend(t *testing.T) {
	for args, want := range map[string]string{
		"--backend redis":                         `--backend: "redis" is unknown; use wheel, zset, dlx, dbpoll, heap or expiry`,
		"--backend zset":                          "--redis: is required by --backend zset; give a URL such as redis://",
		"--backend Expiry --amqp amqp://x":        "--redis: is required by --backend Expiry",
		"--backend dlx --redis redis://x":         "--amqp: is required by --backend dlx; give a URL such as amqp://",
		"--backend zset --redis localhost:6379":   "--redis: the URL must start with one of redis://",
		"--backend dlx --amqp redis://localhost":  "--amqp: the URL must start with one of amqp://, amqps://",
		"--backend dlx --amqp-queue-type stream":  `--amqp-queue-type: "stream" is unknown; use classic or quorum`,
		"--backend dbpoll --poll-interval 100":    `--poll-interval: "100" names no unit`,
		"--backend dbpoll --poll-interval 0s":     `--poll-interval: "0s" is out of range; use 1ms to 1s`,
		"--backend dbpoll --poll-interval 1001ms": `--poll-interval: "1001ms" is out of range`,
	} {
		var f backendFlags
		flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
		f.add(flags)
		require.NoError(t, flags.Parse(strings.Fields(args)))
		open, err := f.parse(slog.New(slog.DiscardHandler))
		if err == nil {
			_, err = open(t.Context(), duelist.New())
		}
		require.ErrorContains(t, err, want, args)
	}
}
