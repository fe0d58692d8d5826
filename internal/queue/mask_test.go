package queue

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPasswordThatIsNotEscapedIsRefusedAndNeverShown(t *testing.T) {
	for _, userinfo := range []string{
		"name:33601#Secret", "name:#Secret", "name:33601/Secret", "name:/Secret", "name:33601?Secret", "name:1/a?Secret",
		"name:a@b#Secret", "name:a@b/Secret", "name:1#a@Secret", "na#me:Secret", "name:1?a=b#Secret", "name:x#Secret", "name:Secret#",
	} {
		for scheme, s := range map[string]Settings{
			"http": {HTTP: &HTTPTarget{URL: "http://" + userinfo + "@host/path"}},
			"amqp": {AMQP: &AMQPTarget{URL: "amqp://" + userinfo + "@host/path", Exchange: "x"}},
		} {
			s = s.WithDefaults()
			err := s.Check()
			require.ErrorContains(t, err, scheme+".url: has an @ after", userinfo)
			assert.NotContains(t, err.Error(), "Secret")

			shown := s.Masked()
			if scheme == "http" {
				assert.Equal(t, "http://****@host/path", shown.HTTP.URL)
			} else {
				assert.Equal(t, "amqp://****@host/path", shown.AMQP.URL)
			}
			assert.ErrorContains(t, shown.Unmask(&s), "give the whole URL again")
		}
		assert.ErrorContains(t, CheckURL("--alert-url", "https://"+userinfo+"@host/", "https"), "--alert-url: has an @ after")
	}
}

func TestUsualURLsAreTakenAndShown(t *testing.T) {
	for _, text := range []string{
		"http://host:65535/@me", "http://host:80/users/@me", "http://host/users/a@b.example",
		"http://stock:8080/hooks/ops@shop.example", "http://[::1]/a@b", "http://host:80/a%40b#top", "http://name@host:80/",
	} {
		assert.NoError(t, CheckURL("url", text, "http"), text)
		assert.Equal(t, text, maskURL(text))
	}
	for _, text := range []string{"http://name:33601%23Secret@host:80/", "http://name:a@b@host:80/"} {
		assert.NoError(t, CheckURL("url", text, "http"), text)
		assert.Equal(t, "http://name:****@host:80/", maskURL(text))
	}
}

func TestAPortThatCannotBeIsRefused(t *testing.T) {
	for _, s := range []Settings{
		{HTTP: &HTTPTarget{URL: "http://127.0.0.1:171910/"}},
		{HTTP: &HTTPTarget{URL: "https://[::1]:65536"}},
		{AMQP: &AMQPTarget{URL: "amqp://127.0.0.1:171910/", Exchange: "x"}},
		{GRPC: &GRPCTarget{Address: "127.0.0.1:171910"}},
		{GRPC: &GRPCTarget{Address: "127.0.0.1:0"}},
		{HTTP: &HTTPTarget{URL: "http://127.0.0.1:0/"}},
	} {
		assert.ErrorContains(t, new(s.WithDefaults()).Check(), "port; give one from 1 to 65535")
	}
}

func TestAnEditedMaskIsNotSavedOverTheSecret(t *testing.T) {
	with := func(password, header string) *Settings {
		return &Settings{HTTP: &HTTPTarget{URL: "http://name:" + password + "@host/", Headers: map[string]string{"Authorization": header}}}
	}
	old := with("real", "Bearer real")
	for _, edited := range []*Settings{
		with("****", "Bearer ****"), with("****", "*****"), with("****", "****x"), with("x****", "****"),
		with("****", "***"), with("****", "Bearer **"), with("***", "****"),
	} {
		assert.ErrorContains(t, edited.Unmask(old), "among other text")
	}
	kept := with("****", "****")
	require.NoError(t, kept.Unmask(old))
	assert.Equal(t, old, kept)
	assert.NoError(t, with("a****", "b****").Unmask(with("a****", "b****")), "stars that are the real value")
}

func TestAQuerysValuesAreMaskedAndCanBeSentBack(t *testing.T) {
	at := func(url string) *Settings { return &Settings{HTTP: &HTTPTarget{URL: url}} }
	for real, shown := range map[string]string{
		"http://host/hook?token=abc123":          "http://host/hook?token=****",
		"http://host:80/hook?to=a@b.example":     "http://host:80/hook?to=****",
		"http://host?abc123":                     "http://host?****",
		"http://host/?z=a%2fb+c==&a=1&z=2&e=&#x": "http://host/?z=****&a=****&z=****&****&#x",
		"http://host?c2VjcmV0MTI=":               "http://host?****",
		"http://name:pass@host/?a=1;b=%zz":       "http://name:****@host/?a=****",
		"http://name:a%2A%2A%2A%2A@host/?a=1":    "http://name:****@host/?a=****",
		"http://host/#a?b=c":                     "http://host/#a?b=c",
	} {
		require.NoError(t, CheckURL("url", real, "http"))
		back := at(real).Masked()
		assert.Equal(t, shown, back.HTTP.URL)
		require.NoError(t, back.Unmask(at(real)))
		assert.Equal(t, real, back.HTTP.URL)
	}

	old := at("http://host/a?token=abc&n=1&n=2")
	for edited, want := range map[string]string{
		"http://host/b?v=2&token=****":     "http://host/b?v=2&token=abc",
		"http://host/a?token=%2A%2A%2A%2A": "http://host/a?token=abc",
		"http://host/a?n=3&n=****&glob=**": "http://host/a?n=3&n=2&glob=**",
	} {
		s := at(edited)
		require.NoError(t, s.Unmask(old))
		assert.Equal(t, want, s.HTTP.URL)
	}
	for edited, refusal := range map[string]string{
		"http://other/a?token=****": "does not follow the queue",
		"http://host/a?key=****":    "no such value to keep",
		"http://host/a?token=****x": "among other text",
		"http://host/a?token=***":   "among other text",
		"http://host/a?n=****":      "its value is in doubt",
	} {
		assert.ErrorContains(t, at(edited).Unmask(old), refusal, edited)
	}
}
