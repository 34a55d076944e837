package stockapi

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// Vouchers are the reasons to trust a heartbeat that does not come from the address that it announces.
type Vouchers struct {
	// Token, if set, is a secret that a service may append to the heartbeat's path. A stock service cannot send it any other way.
	Token string
	// Loopback says that only this machine can reach the node.
	Loopback bool
}

func (v Vouchers) vouch(r *request) bool {
	// Behind an untrusted proxy on this host, every client would seem to come from loopback.
	proxied := r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded")+r.Header.Get("X-Real-Ip") != ""
	return v.Loopback && !proxied && access.Client(r.Request).IsLoopback() ||
		v.Token != "" && subtle.ConstantTimeCompare([]byte(v.Token), []byte(r.PathValue("token"))) == 1
}

func (s *Routes) heartbeat(r *request) (nothing, error) {
	source := access.Client(r.Request)
	heartbeat, err := sentinel.ParseHeartbeat(r.Form)
	err = cmp.Or(r.err, err)
	if err == nil {
		heartbeat.Vouched = s.Vouchers.vouch(r)
		err = s.Discovery.Beat(r.Context(), heartbeat, source)
	}
	switch {
	case err == nil:
		s.heartbeats.WithLabelValues("ok").Inc()
		return nil, nil
	case errors.Is(err, discovery.ErrDeferred):
		s.heartbeats.WithLabelValues("unavailable").Inc()
		return nil, nil
	}
	// A service ignores the reply's body, so the log is where its operator can find the cause.
	s.heartbeats.WithLabelValues("refused").Inc()
	s.Log.Warn("refused a heartbeat", zap.Stringer("from", source), zap.Error(err))
	if errors.Is(err, sentinel.ErrNotNumber) {
		err = withStatus(http.StatusBadRequest, err)
	}
	return nil, err
}
