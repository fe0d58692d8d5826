package access

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const rereadEvery = 500 * time.Millisecond

type token struct {
	name     string
	digest   [sha256.Size]byte // so that comparing shows nothing, not even a length
	role     role
	prefixes []string // nil for every queue
	noBulk   bool
}

// Tokens is the tokens that a node accepts. It is safe for concurrent use.
type Tokens struct {
	fixed   []*token // from --admin-token
	file    string
	opened  []byte // the file as Open found it
	current atomic.Pointer[[]*token]
}

// Open takes an admin token and the path of a tokens file. Either may be empty.
func Open(adminToken, file string) (*Tokens, error) {
	t := &Tokens{file: file}
	t.current.Store(&t.fixed)
	if adminToken != "" {
		digest, err := digestOf(adminToken)
		if err != nil {
			return nil, fmt.Errorf("--admin-token: %w", err)
		}
		t.fixed = []*token{{name: "admin", digest: digest, role: admin}}
	}
	if file == "" {
		return t, nil
	}
	var err error
	if t.opened, err = os.ReadFile(file); err == nil {
		err = t.load(t.opened)
	}
	if err != nil {
		return nil, fmt.Errorf("--tokens-file: %w", err)
	}
	return t, nil
}

func digestOf(secret string) (digest [sha256.Size]byte, err error) {
	secret = strings.TrimSpace(secret)
	if secret == "" || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return digest, errors.New("must be printable ASCII without spaces; make one with `openssl rand -hex 32`")
	}
	return sha256.Sum256([]byte(secret)), nil
}

func (t *Tokens) load(text []byte) error {
	tokens, err := parseFile(text, t.fixed)
	if err == nil {
		t.current.Store(&tokens)
	}
	return err
}

// Watch follows edits to the file until ctx ends. It reads the contents, since
// editors and Kubernetes replace a file in too many ways to be told of each.
func (t *Tokens) Watch(ctx context.Context, log *slog.Logger) {
	previous, handled := t.opened, t.opened
	for t.file != "" {
		if !loop.Sleep(ctx, rereadEvery) {
			return
		}
		text, err := os.ReadFile(t.file)
		// Half a file could give a token without its prefixes, so two reads must agree.
		settled := bytes.Equal(text, previous)
		previous = text
		if !settled || bytes.Equal(text, handled) {
			continue
		}
		handled = text
		if err == nil {
			err = t.load(text)
		}
		if err != nil {
			log.Error("the tokens file is broken; the previous tokens stay in force", "file", t.file, "error", err)
		} else {
			log.Info("reloaded the tokens file", "file", t.file, "tokens", len(*t.current.Load())-len(t.fixed))
		}
	}
}

// Check refuses an Authorization header that holds no valid token.
func (t *Tokens) Check(authorization string) error {
	_, err := t.find(authorization)
	return err
}

func (t *Tokens) find(authorization string) (found *token, err error) {
	scheme, secret, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return nil, task.Refuse(task.Unauthenticated, `authorization: a token is required; send the header "Authorization: Bearer TOKEN"`)
	}
	digest := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	for _, candidate := range *t.current.Load() {
		if subtle.ConstantTimeCompare(digest[:], candidate.digest[:]) == 1 {
			found = candidate
		}
	}
	if found == nil {
		return nil, task.Refuse(task.Unauthenticated, "authorization: the token is not known; use the --admin-token, or one from the --tokens-file")
	}
	return found, nil
}
