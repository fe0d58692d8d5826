package client_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/delayd/delayd/"

func goList(t *testing.T, args ...string) []string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	require.NotEmpty(t, out)
	return strings.Fields(string(out))
}

func TestThePublicPackagesPullInNoServerDependency(t *testing.T) {
	allowed := `^(` + module + `(client|inbox|outbox|internal/conn/pgsql|internal/(loop|worker)|internal/task(/merge|/batch)?|proto/delayd/v1)$` +
		`|google\.golang\.org/|golang\.org/x/|github\.com/standard-webhooks/|github\.com/cespare/xxhash/` +
		`|go\.opentelemetry\.io/otel/(propagation|trace|baggage|attribute|codes|internal|semconv))`
	for _, pkg := range goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", module+"client", module+"inbox", module+"outbox") {
		assert.Regexp(t, allowed, pkg)
	}
}

func TestTheShopUsesOnlyPublicPackages(t *testing.T) {
	for _, pkg := range goList(t, "-f", `{{join .Imports " "}}`, module+"examples/...") {
		assert.NotContains(t, pkg, "/internal")
	}
}
