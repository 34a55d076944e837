package receiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// Email is sent through an SMTP server.
type Email struct {
	Server   string   `json:"server" example:"smtp.example.com:465"`
	TLS      string   `json:"tls,omitempty" enum:"implicit,starttls,none" doc:"By default implicit on port 465, and otherwise starttls"`
	User     string   `json:"user,omitempty"`
	Password string   `json:"password,omitempty" doc:"A secret"`
	From     string   `json:"from"`
	To       []string `json:"to" nullable:"false"`
}

const (
	implicitTLS = "implicit"
	startTLS    = "starttls"
	noTLS       = "none"

	mostRecipients = 50
)

func (s *Email) check() error {
	host, port, err := net.SplitHostPort(s.Server)
	switch mode := s.mode(); {
	case err != nil:
		return errors.New("the server must be a host and a port, such as smtp.example.com:465")
	case mode != implicitTLS && mode != startTLS && mode != noTLS:
		return fmt.Errorf("tls is %q, but must be implicit, starttls or none", mode)
	case (s.User == "") != (s.Password == ""):
		return errors.New("a login needs both a user and a password")
	case s.User != "" && mode == noTLS:
		return errors.New("a password is not sent without TLS: set tls to implicit or starttls")
	case len(s.To) == 0 || len(s.To) > mostRecipients:
		return fmt.Errorf("to must list from 1 to %d addresses", mostRecipients)
	}
	for _, address := range append([]string{s.From}, s.To...) {
		if _, err := netmail.ParseAddress(address); err != nil {
			return fmt.Errorf("%q in from or to is not one e-mail address", address)
		}
	}
	return cmp.Or(checkHost(host), checkPort(port))
}

func (s *Email) mode() string {
	if _, port, _ := net.SplitHostPort(s.Server); port == "465" {
		return cmp.Or(s.TLS, implicitTLS)
	}
	return cmp.Or(s.TLS, startTLS)
}

func (s *Email) address() string   { return s.mode() + "://" + s.Server }
func (s *Email) secrets() []secret { return []secret{{"password", &s.Password}} }

func (s *Email) pace() Pace {
	return Pace{Gap: 5 * time.Second, Destination: digest(s.Server, s.User)}
}

func (s *Email) send(ctx context.Context, d delivery) (int, *Failure) {
	n, groups := d.notice(func(n notice.Notice) bool { return len(n.String()) <= 64<<10 })
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(message.From(s.From), message.To(s.To...)); err != nil {
		return 0, failf("%s", err).permanent()
	}
	message.Subject(n.Title)
	message.SetBodyString(mail.TypeTextPlain, n.String()+"\n")
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	if !d.Test {
		// A second attempt has the same id, so that a mailbox can drop the duplicate.
		message.SetMessageIDWithValue(digest(d.receiver, n.String(), string(encode(d.Groups[:groups]))) + "@muster")
	}
	if groups == 1 && len(d.Groups[0].News) == 1 {
		// An incident's start and end refer to one id, which puts them in one thread.
		message.SetGenHeader(mail.HeaderReferences, "<"+digest(d.receiver, d.Groups[0].News[0].ID)+"@muster>")
	}
	err := s.deliver(ctx, d, message)
	if err != nil {
		return 0, smtpFailure(ctx, err)
	}
	return groups, nil
}
