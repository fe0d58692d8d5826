//go:build java

// Package java_test gives the Java library's tests their servers. `make test-java` runs it.
package java_test

import (
	"bytes"
	"crypto/rand"
	"flag"
	"io"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/outbox"
)

// TestTheJavaLibrary runs Maven, with the arguments after "-args --", on two nodes and an application's database of each kind.
func TestTheJavaLibrary(t *testing.T) {
	t.Setenv("CI", "true") // with no database this target has tested nothing, so fail rather than skip
	for _, kind := range []throwaway.Kind{throwaway.MySQL, throwaway.Postgres} {
		if os.Getenv(kind.Variable("URL")) == "" {
			require.NoError(t, kind.Install())
		}
	}
	t.Run("mysql", func(t *testing.T) { runMaven(t, testenv.MySQL(t), outbox.MySQLSchema, inbox.MySQLSchema) })
	t.Run("postgres", func(t *testing.T) {
		const noDatabase = "-Dtest=*Test,!ClientTest,!OneAddressTest,!RetryTest" // these only call delayd
		runMaven(t, testenv.Postgres(t), outbox.PostgresSchema, inbox.PostgresSchema, noDatabase)
	})
}

func runMaven(t *testing.T, application, outboxSchema, inboxSchema string, options ...string) {
	_, err := testenv.OpenApplication(t, application, outboxSchema, "").Exec(inboxSchema)
	require.NoError(t, err)
	token := rand.Text()
	args := []string{"--store", testenv.MySQL(t), "--outbox", application, "--admin-token", token}
	first, second := testenv.Delayd(t, args...), testenv.Delayd(t, args...)

	var output bytes.Buffer
	maven := exec.CommandContext(t.Context(), "mvn", slices.Concat([]string{"--batch-mode", "--no-transfer-progress", "package"}, options, flag.Args())...)
	maven.Dir, maven.Stdout, maven.Stderr = "../../sdk/java", io.MultiWriter(os.Stdout, &output), os.Stderr
	maven.Env = append(os.Environ(), "DELAYD_TEST_PROGRAM="+testenv.Build(t, "./cmd/delayd"),
		"DELAYD_TEST_NODES="+first.URL+" "+second.URL, "DELAYD_TEST_TOKEN="+token, "DELAYD_TEST_JDBC_URL="+jdbcURL(t, application))
	require.NoError(t, maven.Run())
	require.True(t, noneSkipped.Match(output.Bytes()), "some Java tests did not run")
}

// noneSkipped matches the totals. The line of each class goes on after the count.
var noneSkipped = regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0\r?$`)

func jdbcURL(t *testing.T, database string) string {
	u, err := url.Parse(database)
	require.NoError(t, err)
	password, _ := u.User.Password()
	login := url.Values{"user": {u.User.Username()}, "password": {password}, "allowPublicKeyRetrieval": {"true"}}
	return testenv.Either(database, "jdbc:mariadb://", "jdbc:postgresql://") + u.Host + u.Path + "?" + login.Encode()
}
