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
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/outbox"
)

// TestTheJavaLibrary runs Maven, with the arguments after "-args --", on two nodes and an application's database.
func TestTheJavaLibrary(t *testing.T) {
	t.Setenv("CI", "true") // with no MySQL this target has tested nothing, so fail rather than skip
	if os.Getenv(throwaway.MySQL.Variable("URL")) == "" {
		require.NoError(t, throwaway.MySQL.Install())
	}
	application, token := testenv.MySQL(t), rand.Text()
	_, err := testenv.OpenApplication(t, application, outbox.MySQLSchema, "").Exec(inbox.MySQLSchema)
	require.NoError(t, err)
	args := []string{"--store", testenv.MySQL(t), "--outbox", application, "--admin-token", token}
	first, second := testenv.Delayd(t, args...), testenv.Delayd(t, args...)

	var output bytes.Buffer
	maven := exec.CommandContext(t.Context(), "mvn", append([]string{"--batch-mode", "--no-transfer-progress", "package"}, flag.Args()...)...)
	maven.Dir, maven.Stdout, maven.Stderr = "../../sdk/java", io.MultiWriter(os.Stdout, &output), os.Stderr
	maven.Env = append(os.Environ(),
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
	return "jdbc:mariadb://" + u.Host + u.Path + "?" + login.Encode()
}
