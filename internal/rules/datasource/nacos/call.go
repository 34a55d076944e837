package nacos

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
)

const (
	configsV1 = "/v1/cs/configs"
	configsV3 = "/v3/admin/cs/config"
	// codeNotFound is in a v3 reply about a config or a beta that does not exist.
	codeNotFound = 20004
	checkURL     = "check that --nacos has the server's port and context path, as in http://host:8848/nacos"
	// loginPause is the time after a refused login in which no other is tried.
	loginPause = 5 * time.Second
)

var errNoRoute = errors.New("it has neither the v1 nor the v3 routes of Nacos")

// routes remembers which version of some routes the server has.
type routes struct{ v3 atomic.Bool }

// try runs an operation on the version that worked last, and on the other if the server lacks that one.
func (r *routes) try(operation func(v3 bool) error) error {
	v3 := r.v3.Load()
	err := operation(v3)
	if errors.Is(err, errNoRoute) {
		if err = operation(!v3); !errors.Is(err, errNoRoute) {
			r.v3.Store(!v3)
		}
	}
	return err
}

type request struct {
	method, path string
	// about is signed with the access key.
	about  key
	values url.Values
	header http.Header
	// writes says that the request changes a config.
	writes bool
}

// call sends a request, and once more after a login if the server asks for one. A reply that refuses the caller or
// the route becomes an error. Any other is returned.
func (s *Source) call(ctx context.Context, r request) (remote.Reply, error) {
	token := s.session.current()
	reply, err := s.send(ctx, r, token)
	if err == nil && denied(reply) && s.config.Username != "" {
		if token, err = s.login(ctx, token); err == nil {
			reply, err = s.send(ctx, r, token)
		}
	}
	switch {
	case err != nil || !denied(reply):
	case s.config.Username != "":
		return reply, reply.Refusal(fmt.Sprintf("give the user %q permission to read and write the namespace", s.config.Username))
	case s.config.AccessKey != "":
		return reply, reply.Refusal("check --nacos-access-key and --nacos-secret-key, their permissions, and this node's clock")
	default:
		return reply, reply.Refusal("it needs a login, so start the node with --nacos-username and --nacos-password-file")
	}
	if err == nil && lacksRoute(reply) {
		err = noRoute(reply)
	}
	return reply, err
}

func (s *Source) send(ctx context.Context, r request, token string) (remote.Reply, error) {
	out := remote.Request{
		Method: r.method, Path: r.path, Query: r.values, Header: http.Header{}, Once: r.writes,
		Secrets: []string{token, s.config.Password, url.QueryEscape(s.config.Password), s.config.AccessKey, s.config.SecretKey},
	}
	maps.Copy(out.Header, r.header)
	if r.method == http.MethodPost {
		out.Query, out.Body = nil, []byte(r.values.Encode())
		out.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8")
	}
	if token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	if s.config.AccessKey != "" {
		now := strconv.FormatInt(time.Now().UnixMilli(), 10)
		mac := hmac.New(sha1.New, []byte(s.config.SecretKey))
		mac.Write([]byte(strings.TrimLeft(r.about.namespace+"+"+r.about.group+"+"+now, "+")))
		signature := base64.StdEncoding.EncodeToString(mac.Sum(nil))
		out.Header.Set("Spas-AccessKey", s.config.AccessKey)
		out.Header.Set("Timestamp", now)
		out.Header.Set("Spas-Signature", signature)
		out.Secrets = append(out.Secrets, signature)
	}
	return s.client.Do(ctx, out)
}

// A session is the state of the login.
type session struct {
	token atomic.Value // a string

	mu        ctxlock.Mutex
	refusal   error
	refusedAt time.Time
}

func (s *session) current() string {
	token, _ := s.token.Load().(string)
	return token
}

// login returns a token in place of one that was refused. No error quotes the reply.
func (s *Source) login(ctx context.Context, refused string) (string, error) {
	if err := s.session.mu.Lock(ctx); err != nil {
		return "", err
	}
	defer s.session.mu.Unlock()
	if token := s.session.current(); token != refused {
		return token, nil
	}
	if s.session.refusal != nil && time.Since(s.session.refusedAt) < loginPause {
		return "", s.session.refusal
	}
	r := request{method: http.MethodPost, path: "/v1/auth/users/login", values: url.Values{"username": {s.config.Username}, "password": {s.config.Password}}}
	reply, err := s.send(ctx, r, "")
	if err == nil && lacksRoute(reply) {
		r.path = "/v3/auth/user/login"
		reply, err = s.send(ctx, r, "")
	}
	if err != nil {
		return "", err
	}
	var answer struct{ AccessToken string }
	if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &answer) != nil || answer.AccessToken == "" {
		s.session.refusedAt = time.Now()
		s.session.refusal = fmt.Errorf("%s refuses the login of %q with HTTP %d: check --nacos-username and --nacos-password", reply.From, s.config.Username, reply.Status)
		return "", s.session.refusal
	}
	s.session.token.Store(answer.AccessToken)
	return answer.AccessToken, nil
}

func denied(reply remote.Reply) bool {
	return reply.Status == http.StatusForbidden || reply.Status == http.StatusUnauthorized
}

// saysMissing reports whether Nacos itself says that there is no such config or beta.
func saysMissing(reply remote.Reply) bool {
	if reply.Status != http.StatusNotFound {
		return false
	}
	var answer struct{ Code int }
	return bytes.Contains(reply.Body, []byte("config data not exist")) || json.Unmarshal(reply.Body, &answer) == nil && answer.Code == codeNotFound
}

func lacksRoute(reply remote.Reply) bool {
	switch reply.Status {
	case http.StatusNotFound:
		return !saysMissing(reply)
	case http.StatusInternalServerError: // a handler of exceptions may give Spring's 404 this status
		return bytes.Contains(reply.Body, []byte("No static resource")) || bytes.Contains(reply.Body, []byte("No endpoint"))
	}
	return reply.Status == http.StatusGone || reply.Status == http.StatusNotImplemented
}

func noRoute(reply remote.Reply) error {
	return fmt.Errorf("%s answers HTTP %d, and %w: %s", reply.From, reply.Status, errNoRoute, checkURL)
}

// decode reads the JSON of a good reply. An unknown reply counts as a missing route.
func decode(reply remote.Reply, into any) error {
	if reply.Status != http.StatusOK {
		return reply.Refusal("")
	}
	if json.Unmarshal(reply.Body, into) != nil {
		return noRoute(reply)
	}
	return nil
}

// unwrap is decode for a reply whose result is in the field "data". Success has the code 200 in v1, and 0 in v3.
func unwrap(reply remote.Reply, data any) error {
	var answer struct {
		Code *int
		Data json.RawMessage
	}
	switch err := decode(reply, &answer); {
	case err != nil:
		return err
	case answer.Code == nil:
		return noRoute(reply)
	case *answer.Code != 0 && *answer.Code != http.StatusOK:
		return reply.Refusal("")
	case answer.Data != nil && json.Unmarshal(answer.Data, data) != nil:
		return noRoute(reply)
	}
	return nil
}

// result reads a reply that is bare in v1, and wrapped in v3.
func result(v3 bool, reply remote.Reply, into any) error {
	return pick(v3, decode, unwrap)(reply, into)
}
