package receiver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

func failf(format string, values ...any) *Failure {
	return &Failure{Message: fmt.Sprintf(format, values...)}
}

func (f *Failure) permanent() *Failure {
	f.Permanent = true
	return f
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

// networkFailure words an error anew, because Go's own texts quote the URL, the host or its address.
func networkFailure(ctx context.Context, err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		return failf("the proxy cannot be reached: %s", networkFailure(ctx, op.Err).Message)
	}
	netErr, isNet := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, errForbidden):
		return failf("%s", errForbidden).permanent()
	case errors.Is(ctx.Err(), context.Canceled):
		return failf("sending was cancelled")
	case is[*net.DNSError](err):
		return failf("the server's name cannot be resolved")
	case ctx.Err() != nil || isNet && netErr.Timeout():
		return failf("the server did not answer in time")
	case errors.Is(err, syscall.ECONNREFUSED):
		return failf("the server refused the connection")
	case errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH):
		return failf("there is no route to the server")
	case is[x509.UnknownAuthorityError](err):
		return failf("the server's certificate is from an unknown authority").permanent()
	case is[x509.HostnameError](err):
		return failf("the server's certificate is for another name").permanent()
	case is[*tls.CertificateVerificationError](err):
		return failf("the server's certificate has expired or is not valid").permanent()
	case is[tls.RecordHeaderError](err) || errors.Is(err, http.ErrSchemeMismatch):
		return failf("the server does not speak TLS on this port").permanent()
	}
	return failf("the connection broke, or the server speaks another protocol")
}

var (
	// addressLike matches URLs, paths, queries, host names, and runs long enough to be a key or a signature.
	addressLike = regexp.MustCompile(`[!-~]*[/=%@][!-~]*|[\w-]+(\.[\w-]+)+|[A-Za-z0-9+]{20,}`)
	queryName   = regexp.MustCompile(`(^|&)(access_token|key)=`) // the robots' errors use these words
	word        = regexp.MustCompile(`[A-Za-z0-9]+|[^\x00-\x7f]+`)
)

// scrub returns the start of a server's text, without anything that looks like an address or is a part of a secret.
func scrub(text string, s service) string {
	const hidden, limit, shortestPart = "…", 200, 5
	var known []string
	for _, secret := range s.secrets() {
		u, err := url.Parse(*secret.value)
		if secret.name != "url" || err != nil {
			known = append(known, *secret.value)
			continue
		}
		password, _ := u.User.Password()
		known = append(known, u.Host, u.Path, u.User.Username(), password, queryName.ReplaceAllString(u.RawQuery, " "))
		for _, values := range u.Query() {
			known = append(known, values...)
		}
	}
	parts := word.FindAllString(strings.ToLower(strings.Join(known, " ")), -1)
	text = word.ReplaceAllStringFunc(addressLike.ReplaceAllString(text, hidden), func(found string) string {
		lower := strings.ToLower(found)
		if slices.ContainsFunc(parts, func(part string) bool {
			return part == lower || min(len(part), len(lower)) >= shortestPart && (strings.Contains(lower, part) || strings.Contains(part, lower))
		}) {
			return hidden
		}
		return found
	})
	return notice.Clean(text, limit)
}
