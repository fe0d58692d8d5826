package access

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

const cleanFile = "tokens:\n  - name: shop\n    token: 007007\n    role: write\n    queue_prefixes: [order-]\n"

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	digest, err := digestOf("007007")
	require.NoError(t, err)
	for _, text := range []string{
		cleanFile,
		"\uFEFF" + strings.ReplaceAll(cleanFile, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(cleanFile, ""), "\x00") + "\x00", // UTF-16
		"---\n" + cleanFile + "---\n",
		strings.NewReplacer("write", "Write", "[order-]", "order-", "007007", "|\n      007007").Replace(cleanFile),
		`{"tokens": [{"name": "shop", "token": "007007", "role": "write", "queue_prefixes": ["order-"]}]}`,
	} {
		tokens, err := parseFile([]byte(text), nil)
		require.NoError(t, err, text)
		require.Equal(t, []*token{{"shop", digest, write, []string{"order-"}, false}}, tokens, text)
	}
}

func TestAWrongFileNamesTheLineAndNeverTheToken(t *testing.T) {
	for _, c := range [][3]string{
		{cleanFile, "", "the file is empty"},
		{cleanFile, "007007", `line 1: expected "field: value"`},
		{cleanFile, "tokens: 007007", "line 1: tokens: must be a list"},
		{cleanFile, cleanFile + "---\n" + cleanFile, "a second document"},
		{"token: 007007", "007007: x", "line 3: unknown field"},
		{"007007", "*007007", "not valid YAML"},
		{"007007", "007007 x", "line 3: token: must be printable ASCII"},
		{"007007", "#007007", "line 2: token: is required"},
		{"    role", "\trole", "not valid YAML"},
		{"write", "007007", "line 4: role: must be read, work, write or admin"},
		{"role: write", "role: write\n    role: admin", "line 5: role: is given twice"},
		{"role: write", "role: write\n    bulk: 007007", "line 5: bulk: must be true or false"},
		{"queue_prefixes", "queue_prefix", "line 5: unknown field"},
		{"[order-]", "", "line 5: queue_prefixes: lists nothing"},
		{"[order-]", "[]", "line 5: queue_prefixes: lists nothing"},
		{"order-", `""`, "line 5: queue_prefixes: each must be"},
		{"order-", "order-*", "with no *"},
		{"[order-]\n", "[order-]\n  - {name: b, token: 007007, role: read}", "line 6: token: is the same as"},
	} {
		_, err := parseFile([]byte(strings.Replace(cleanFile, c[0], c[1], 1)), nil)
		require.ErrorContains(t, err, c[2], c[1])
		require.NotContains(t, err.Error(), "007007")
	}
}

func TestEditsTakeEffectUnlessBroken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "tokens.yaml")
		save := func(text string, wait time.Duration) {
			require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			time.Sleep(wait)
			synctest.Wait()
		}
		save(cleanFile, 0)
		tokens, err := Open("root", file)
		require.NoError(t, err)
		var log strings.Builder
		go tokens.Watch(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))

		save("tokens: [", time.Minute)
		require.NoError(t, tokens.Check("Bearer 007007"))
		require.Equal(t, 1, strings.Count(log.String(), "the previous tokens stay in force"))

		rotated := strings.Replace(cleanFile, "007007", "008008", 1)
		half, _, _ := strings.Cut(rotated, "    queue_prefixes")
		save(half, rereadEvery)
		require.Error(t, tokens.Check("Bearer 008008"), "a file that is being written is not believed")
		save(rotated, time.Second)
		require.NoError(t, tokens.Check("bearer  008008 "))
		require.Error(t, tokens.Check("Bearer 007007"))

		require.NoError(t, os.Remove(file))
		time.Sleep(time.Minute)
		require.NoError(t, tokens.Check("Bearer 008008"))
		save("tokens: []", time.Second)
		require.Error(t, tokens.Check("Bearer 008008"))
		require.NoError(t, tokens.Check("Bearer root"))
	})
}

func TestAnRPCWithNoRuleIsRefusedEvenToAnAdmin(t *testing.T) {
	tokens, err := Open("root", "")
	require.NoError(t, err)
	_, err = tokens.Admit(t.Context(), "/delayd.v1.TaskService/New", "Bearer root")
	require.Equal(t, task.PermissionDenied, task.ReasonOf(err))
}
