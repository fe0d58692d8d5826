package testenv_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

func TestEachDatabaseIsEmptyAndOnTheServerAskedFor(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{"MySQL": testenv.MySQL, "MariaDB": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				db, err := throwaway.OpenSQL(database(t))
				require.NoError(t, err)
				defer db.Close()
				_, err = db.Exec("CREATE TABLE t (n INT)")
				require.NoError(t, err)
				var version string
				require.NoError(t, db.QueryRow("SELECT VERSION()").Scan(&version))
				require.Equal(t, name == "MariaDB", strings.Contains(version, "MariaDB"), version)
			}
		})
	}
}

func TestRabbitMQAnswers(t *testing.T) {
	conn, err := amqp.Dial(testenv.RabbitMQ(t))
	require.NoError(t, err)
	require.NoError(t, conn.Close())
}

func TestAKilledServerComesBackWithItsPortAndData(t *testing.T) {
	server := testenv.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always")
	increment := func() string {
		conn, err := net.Dial("tcp", server.Addr)
		require.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "INCR n\r\n")
		require.NoError(t, err)
		reply, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		return reply
	}
	require.Equal(t, ":1\r\n", increment())
	require.ErrorContains(t, server.Start(), "still running")
	server.Kill()
	require.False(t, listens(server.Addr))
	require.NoError(t, server.Start())
	require.Equal(t, ":2\r\n", increment())
}

func TestAKilledTestBinaryLeavesNothingBehind(t *testing.T) {
	const role = "TESTENV_CHILD"
	if os.Getenv(role) != "" {
		fmt.Println(testenv.StartRedis(t).Addr)
		_, _ = io.ReadAll(os.Stdin) // until killed
		return
	}
	testenv.Redis(t) // skips if there is none
	temp := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), role+"=1", "TMPDIR="+temp)
	_, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var addr string
	_, err = fmt.Fscanln(output, &addr)
	require.NoError(t, err)
	require.True(t, listens(addr))

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.Eventually(t, func() bool {
		left, err := os.ReadDir(temp)
		return err == nil && len(left) == 0 && !listens(addr)
	}, time.Minute, 20*time.Millisecond)
}

func listens(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}
