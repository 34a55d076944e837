package gosentinel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/transport"
)

const (
	beatTimeout   = 3 * time.Second
	maxBeatAnswer = 4 << 10
)

// heartbeats sends what Java's simple-http transport sends.
type heartbeats struct {
	urls     []string
	interval time.Duration
	client   *http.Client
	log      *zap.Logger
}

func newHeartbeats(cfg Config) (*heartbeats, error) {
	h := &heartbeats{interval: cmp.Or(cfg.HeartbeatInterval, 10*time.Second), log: cfg.Log, client: &http.Client{
		Timeout: beatTimeout, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if h.interval < 0 {
		return nil, fmt.Errorf("HeartbeatInterval %s is negative", h.interval)
	}
	for i, text := range cfg.Dashboards {
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		base, err := url.Parse(text)
		if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
			// The text is left out, since it may hold a password.
			return nil, fmt.Errorf("dashboard %d is neither host:port nor an http or https URL", i+1)
		}
		h.urls = append(h.urls, base.JoinPath("registry", "machine", url.PathEscape(cfg.HeartbeatToken)).String())
	}
	return h, nil
}

func (h *heartbeats) run(ctx context.Context, machine transport.Machine) {
	failing := false
	for tick := time.Tick(h.interval); ctx.Err() == nil; {
		err := h.beat(ctx, machine)
		if err != nil && !failing && ctx.Err() == nil {
			h.log.Warn("no dashboard takes the heartbeat; trying on", zap.Error(err))
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// beat sends one heartbeat. It keeps using a dashboard until that one fails, and then tries the next.
func (h *heartbeats) beat(ctx context.Context, machine transport.Machine) (failures error) {
	for range len(h.urls) {
		err := h.post(ctx, h.urls[0], machine)
		if err == nil {
			return nil
		}
		failures, h.urls = errors.Join(failures, err), append(h.urls[1:], h.urls[0])
	}
	return failures
}

func (h *heartbeats) post(ctx context.Context, address string, machine transport.Machine) error {
	form := url.Values{
		"app": {machine.App}, "app_type": {strconv.Itoa(machine.AppType)}, "ip": {machine.IP.String()}, "port": {strconv.Itoa(int(machine.Port))},
		"hostname": {machine.Hostname}, "v": {machine.Version}, "version": {strconv.FormatInt(time.Now().UnixMilli(), 10)},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := h.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err)) // the URL may hold the token
	}
	defer response.Body.Close()
	// A refusal has status 200 too.
	answer := struct {
		Success bool
		Msg     string
	}{Success: true}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxBeatAnswer)).Decode(&answer)
	if response.StatusCode != http.StatusOK || !answer.Success {
		return fmt.Errorf("%s answers HTTP %d %q", request.URL.Host, response.StatusCode, answer.Msg)
	}
	return nil
}
