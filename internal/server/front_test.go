package server

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/api/access"
)

func TestOnlyTokensOrInsecureOpenANodeToOtherMachines(t *testing.T) {
	require.True(t, Config{}.mayListenOn(net.IPv6loopback))
	for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv4(192, 0, 2, 1)} { // nil is ":7080"
		require.False(t, Config{}.mayListenOn(ip))
		require.True(t, Config{Tokens: &access.Tokens{}}.mayListenOn(ip))
		require.True(t, Config{Insecure: true}.mayListenOn(ip))
	}
}
