package queue

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

const mask = "****"

// clippedMask is a mask that has lost a star or two in an edit.
var clippedMask = regexp.MustCompile(`(^| )\*{2,3}$`)

// Masked returns a copy that is safe to show.
func (s Settings) Masked() Settings {
	s.SigningSecrets = slices.Clone(s.SigningSecrets)
	for i, secret := range s.SigningSecrets {
		s.SigningSecrets[i] = maskSecret(secret)
	}
	if s.HTTP != nil {
		s.HTTP = new(*s.HTTP)
		s.HTTP.URL, s.HTTP.Headers = maskURL(s.HTTP.URL), maps.Clone(s.HTTP.Headers)
		for name := range s.HTTP.Headers {
			s.HTTP.Headers[name] = mask
		}
	}
	if s.AMQP != nil {
		s.AMQP = new(*s.AMQP)
		s.AMQP.URL = maskURL(s.AMQP.URL)
	}
	return s
}

// Unmask replaces each masked value with the one that it stands for in old, which may be nil.
// Header values, passwords and the values of a query are sent as they are, so they are kept only for the server that has them already.
func (s *Settings) Unmask(old *Settings) (err error) {
	was := cmp.Or(old, &Settings{})
	for i, secret := range s.SigningSecrets {
		if strings.Contains(secret, mask) {
			at := slices.IndexFunc(was.SigningSecrets, func(kept string) bool { return maskSecret(kept) == secret })
			if at < 0 {
				return nothingToKeep(fmt.Sprintf("signing_secrets[%d]", i))
			}
			s.SigningSecrets[i] = was.SigningSecrets[at]
		}
	}
	if s.HTTP != nil {
		err = s.HTTP.unmask(cmp.Or(was.HTTP, &HTTPTarget{}))
	}
	if s.AMQP != nil && err == nil {
		oldURL := cmp.Or(was.AMQP, &AMQPTarget{}).URL
		s.AMQP.URL, err = unmaskURL("amqp.url", s.AMQP.URL, oldURL, !sameServer(s.AMQP.URL, oldURL))
	}
	return err
}

func (h *HTTPTarget) unmask(was *HTTPTarget) (err error) {
	var masked []string
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		kept, found := was.Headers[name]
		switch value := h.Headers[name]; {
		case value == kept, !strings.Contains(value, mask) && (!found || !clippedMask.MatchString(value)):
			continue
		case value != mask:
			return partlyMasked("http.headers: " + task.Quote(name))
		case !found:
			return nothingToKeep("http.headers: " + task.Quote(name))
		}
		h.Headers[name], masked = kept, append(masked, task.Quote(name))
	}
	// A proxy chooses the server by the Host header.
	moved := !sameServer(h.URL, was.URL) || !strings.EqualFold(h.hostHeader(), was.hostHeader())
	if moved && len(masked) > 0 {
		return task.Invalid("http.headers", "a masked value does not follow the queue to another scheme, host or port; give %s again, or remove it",
			strings.Join(masked, " and "))
	}
	h.URL, err = unmaskURL("http.url", h.URL, was.URL, moved)
	return err
}

func (h *HTTPTarget) hostHeader() string {
	var hosts []string
	for name, value := range h.Headers {
		if strings.EqualFold(name, "Host") {
			hosts = append(hosts, value)
		}
	}
	slices.Sort(hosts)
	return strings.Join(hosts, " ")
}

// sameServer reports whether two URLs have one scheme, host and port.
func sameServer(a, b string) bool {
	defaultPorts := map[string]string{"http": "80", "https": "443", "amqp": "5672", "amqps": "5671"}
	serverOf := func(text string) [3]string {
		u, err := url.Parse(text)
		if err != nil {
			return [3]string{text}
		}
		return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])}
	}
	return serverOf(a) == serverOf(b)
}

func nothingToKeep(field string) error {
	return task.Invalid(field, "is masked, but the queue has no such value to keep; send the real one")
}

func partlyMasked(field string) error {
	return task.Invalid(field, "has %s among other text, or a part of it, and would be saved just so; give the whole real value, or %[1]s alone to keep it", mask)
}

// maskSecret keeps a fingerprint, so that one of several can be removed in a rotation.
func maskSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return fmt.Sprintf("%s%s%x", secretPrefix, mask, sum[:4])
}

func maskURL(text string) string { return maskQuery(maskPassword(text)) }

func maskPassword(text string) string {
	if loosePassword.MatchString(text) { // CheckURL refuses it, but a store may hold one
		return text[:strings.Index(text, "//")+2] + mask + text[strings.LastIndex(text, "@"):]
	}
	u, err := url.Parse(text)
	if err != nil {
		return mask
	}
	if _, has := u.User.Password(); !has {
		return text
	}
	return strings.Replace(u.Redacted(), ":xxxxx@", ":"+mask+"@", 1)
}

func unmaskURL(field, text, old string, moved bool) (string, error) {
	text, err := unmaskPassword(field, text, old, moved)
	if err != nil {
		return "", err
	}
	return unmaskQuery(field, text, old, moved)
}

func unmaskPassword(field, text, old string, moved bool) (string, error) {
	u, err := url.Parse(text)
	if err != nil {
		return text, nil //nolint:nilerr // Check refuses it, with a better message
	}
	password, _ := u.User.Password()
	switch {
	case u.User.Username() == mask:
		return "", task.Invalid(field, "is masked because a #, /, ? or @ in it is not escaped; give the whole URL again, with that %%-escaped")
	case password != mask && text != old && (strings.Contains(password, mask) && strings.Contains(text, mask) || clippedMask.MatchString(password) && strings.Contains(text, "**")):
		return "", partlyMasked(field + ": the password")
	case password != mask:
		return text, nil
	}
	if was, err := url.Parse(old); err == nil {
		password, has := was.User.Password()
		if has && moved {
			return "", task.Invalid(field, "a masked password does not follow the queue to another scheme, host or port; write the real one in place of %s", mask)
		} else if has {
			u.User = url.UserPassword(u.User.Username(), password)
			return u.String(), nil
		}
	}
	return "", nothingToKeep(field)
}
