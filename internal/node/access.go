package node

import (
	"context"
	"crypto/tls"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/stockapi"
)

// Access says who may use a node, and how they reach it.
type Access struct {
	Mode access.Mode
	// Accounts needs only the fields that come from flags. The node sets the others.
	Accounts     access.Config
	OIDC         *access.OIDC
	OIDCCallback string
	Proxies      access.Proxies
	Vouchers     stockapi.Vouchers
	// Certificate, if set, makes the listener speak only TLS.
	Certificate func() *tls.Certificate
}

// guessTimeout is how long the response to a wrong password waits while the other nodes are told of it.
const guessTimeout = time.Second

func (n *node) wireAccess() {
	type report struct {
		Node  string
		Guess access.Guess
	}
	self := n.Advertise.String()
	tell := peer.Define(n.network, "wrong-password", func(_ context.Context, r report) (struct{}, error) {
		if r.Node != self {
			n.gate.Accounts.CountGuess(r.Guess)
		}
		return struct{}{}, nil
	}).Within(guessTimeout)

	n.rules.kept = safecopy.New(n.Coordinator, n.Store, n.Log.Named("copy"))
	config := n.Access.Accounts
	config.Coordinator, config.Copy, config.Log = n.rules.kept, n.rules.kept, n.Log.Named("access")
	config.TellOthers = func(ctx context.Context, guess access.Guess) {
		_, _ = tell.CallAll(ctx, report{self, guess}, peer.Console) // a node that is not told still has its own count
	}
	n.gate = access.Gate{Mode: n.Access.Mode, Accounts: access.New(config), OIDC: n.Access.OIDC}
}

// prepareAccounts creates the first admin, or warns that nobody can log in.
func (n *node) prepareAccounts(ctx context.Context) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	cluster.Keep(ctx, n.rules.kept, n.Log, func(ctx context.Context, _ cluster.Session) error {
		if err := n.gate.Accounts.Bootstrap(ctx); err != nil {
			return err
		}
		have, err := n.gate.Accounts.HaveUsers(ctx)
		if err != nil {
			return err
		}
		if !have && n.gate.Mode == access.Always && n.gate.OIDC == nil && n.has(peer.Console) {
			n.Log.Warn("nobody can log in yet: start a node with --admin-password-file, or with --no-login", zap.Stringer("listen", n.Listener.Addr()))
		}
		done()
		return nil
	})
}
