package main

import (
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/server"
)

// securityFlags says who may call a node, and whom it trusts.
type securityFlags struct {
	adminToken, tokensFile          string
	certFile, keyFile, clientCA     string
	targetCert, targetKey, targetCA string
}

func (f *securityFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.adminToken, "admin-token", "", "turn authentication on, with this token allowed everything")
	flags.StringVar(&f.tokensFile, "tokens-file", "", "turn authentication on, with the tokens in this YAML file; edits need no restart")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve TLS on both addresses, with this PEM certificate; renewals need no restart")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM key of --tls-cert")
	flags.StringVar(&f.clientCA, "tls-client-ca", "", "require of API calls a client certificate signed by an authority in this PEM file")
	flags.StringVar(&f.targetCA, "target-ca", "", "a PEM file of authorities to trust for targets, besides the system's")
	flags.StringVar(&f.targetCert, "target-cert", "", "a PEM certificate to show targets that ask for one; renewals need no restart")
	flags.StringVar(&f.targetKey, "target-key", "", "the PEM key of --target-cert")
}

func (f *securityFlags) parse(config *server.Config) (err error) {
	if f.adminToken != "" || f.tokensFile != "" {
		if config.Tokens, err = access.Open(f.adminToken, f.tokensFile); err != nil {
			return err
		}
	}
	if config.TLS, err = server.NewTLS(f.certFile, f.keyFile, f.clientCA, config.Log); err != nil {
		return err
	}
	config.Targets.Log = config.Log
	config.Targets.Certificate, err = server.TargetCertificate(f.targetCert, f.targetKey, config.Log)
	if err != nil {
		return err
	}
	config.Targets.Roots, err = server.TargetRoots(f.targetCA)
	return err
}
