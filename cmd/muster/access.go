package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/node"
)

type accessFlags struct {
	NoLogin           bool          `group:"Access" help:"Let anyone who reaches this node read and change everything."`
	AdminPassword     string        `group:"Access" placeholder:"TEXT" help:"Password of the user admin, who is made if there is no user yet."`
	AdminPasswordFile string        `group:"Access" secret:"" placeholder:"FILE" help:"File that holds it."`
	ResetAdmin        bool          `group:"Access" help:"Give admin that password and every role at start, also if there are users."`
	LoginLifetime     time.Duration `group:"Access" default:"24h" help:"How long a login lasts."`

	HeartbeatToken     string   `group:"Access" placeholder:"TEXT" help:"A machine that sends its heartbeats to /registry/machine/TEXT gets rules, wherever they come from. A Java service needs Sentinel 1.7.1 or later."`
	HeartbeatTokenFile string   `group:"Access" secret:"" placeholder:"FILE" help:"File that holds it."`
	TrustedProxies     []string `group:"Access" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For, -Host and -Proto are believed."`
	TLSCert            string   `group:"Access" placeholder:"FILE" help:"PEM certificate chain. With it --listen speaks only TLS."`
	TLSKey             string   `group:"Access" placeholder:"FILE" help:"That certificate's key."`
	HeartbeatListen    string   `group:"Access" placeholder:"IP:PORT" help:"With --tls-cert: a second address, without TLS, for heartbeats and health checks only."`

	OIDCIssuer           string   `group:"OIDC" name:"oidc-issuer" placeholder:"URL" help:"OpenID Connect provider."`
	OIDCClientID         string   `group:"OIDC" name:"oidc-client-id" placeholder:"ID" help:"Muster's id there."`
	OIDCClientSecret     string   `group:"OIDC" name:"oidc-client-secret" placeholder:"TEXT" help:"Its secret, if it has one."`
	OIDCClientSecretFile string   `group:"OIDC" name:"oidc-client-secret-file" secret:"" placeholder:"FILE" help:"File that holds it."`
	OIDCRole             []string `group:"OIDC" name:"oidc-role" placeholder:"GROUP=ROLE[:APP]" help:"Give a group viewer, editor or admin, on one app or on all. The group * is everyone."`
	OIDCGroupsClaim      string   `group:"OIDC" name:"oidc-groups-claim" default:"groups" help:"Claim that lists a person's groups, in the ID token or else in UserInfo."`
	OIDCScopes           []string `group:"OIDC" name:"oidc-scopes" placeholder:"SCOPE" help:"Scopes besides openid (default: profile, email, and groups if it is offered)."`
	OIDCRedirectURL      string   `group:"OIDC" name:"oidc-redirect-url" placeholder:"URL" help:"Where browsers reach /auth/oidc/callback (default: from each request)."`
}

// access checks the flags, and returns the node's settings for logins. Loopback says that only this machine can reach
// the node's listeners.
func (f accessFlags) access(loopback bool) (config node.Access, err error) {
	config = node.Access{
		Mode: access.Always, Accounts: access.Config{AdminPassword: f.AdminPassword, ResetAdmin: f.ResetAdmin, LoginLifetime: f.LoginLifetime},
		OIDCCallback: strings.TrimSpace(f.OIDCRedirectURL),
	}
	if config.Proxies, err = parseNetworks("--trusted-proxies", f.TrustedProxies); err != nil {
		return config, err
	}
	if config.OIDC, err = f.oidc(); err != nil {
		return config, err
	}
	// A proxy makes a loopback node reachable from elsewhere.
	local, wantsLogin := loopback && len(config.Proxies) == 0, f.AdminPassword != "" || config.OIDC != nil
	config.Vouchers.Token, config.Vouchers.Loopback = strings.TrimSpace(f.HeartbeatToken), local
	switch token := config.Vouchers.Token; {
	case f.NoLogin && wantsLogin:
		return config, errors.New("--no-login goes with neither --admin-password nor --oidc-issuer")
	case f.ResetAdmin && f.AdminPassword == "":
		return config, errors.New("--reset-admin needs --admin-password-file")
	case f.AdminPassword != "" && access.CheckPassword(f.AdminPassword) != nil:
		return config, fmt.Errorf("--admin-password: %w", access.CheckPassword(f.AdminPassword))
	case f.LoginLifetime < time.Minute || f.LoginLifetime > 366*24*time.Hour:
		return config, fmt.Errorf("--login-lifetime %s is not between a minute and a year", f.LoginLifetime)
	case url.PathEscape(token) != token || strings.HasPrefix(token, "."):
		return config, errors.New("--heartbeat-token goes into a URL's path, so make it of letters and digits")
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return config, errors.New("give both --tls-cert and --tls-key, or neither")
	case f.HeartbeatListen != "" && f.TLSCert == "":
		return config, errors.New("--heartbeat-listen goes only with --tls-cert: without that, --listen takes plain heartbeats")
	case f.NoLogin:
		config.Mode = access.Never
	case local && !wantsLogin:
		config.Mode = access.OnceUsersExist
	}
	return config, nil
}

// oidc returns nil if there is no provider.
func (f accessFlags) oidc() (*access.OIDC, error) {
	provider := &access.OIDC{
		Issuer: strings.TrimSpace(f.OIDCIssuer), ClientID: strings.TrimSpace(f.OIDCClientID), ClientSecret: strings.TrimSpace(f.OIDCClientSecret),
		GroupsClaim: strings.TrimSpace(f.OIDCGroupsClaim), Scopes: trimList(f.OIDCScopes),
	}
	for _, text := range trimList(f.OIDCRole) {
		grant, err := access.ParseGroupGrant(text)
		if err != nil {
			return nil, fmt.Errorf("--oidc-role: %w", err)
		}
		provider.Grants = append(provider.Grants, grant)
	}
	switch {
	case provider.Issuer == "" && provider.ClientID == "" && len(provider.Grants) == 0:
		return nil, nil
	case !strings.HasPrefix(provider.Issuer, "https://") && !strings.HasPrefix(provider.Issuer, "http://"):
		return nil, errors.New("--oidc-issuer must be the provider's URL")
	case provider.ClientID == "" || len(provider.Grants) == 0:
		return nil, errors.New("--oidc-issuer needs --oidc-client-id, and at least one --oidc-role")
	}
	return provider, nil
}
