package receiver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/textproto"
	"os"
	"slices"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

// deliver holds one SMTP session. It uses go-mail's smtp.Client and not its mail.Client, which sends to nobody if one
// recipient is refused, and takes implicit TLS from another dialer for clear text.
func (s *Email) deliver(ctx context.Context, d delivery, message *mail.Msg) error {
	raw, err := d.client.dial(ctx, "tcp", s.Server)
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	client, err := s.greet(limitedConn{raw, io.LimitReader(raw, 4*replyBytes)}, d.client)
	if err != nil {
		return err
	}
	from, _ := message.GetSender(false) // both are set
	recipients, _ := message.GetRecipients()
	if err := client.Mail(from); err != nil {
		return err
	}
	// One closed mailbox must not silence the others, so only a test fails for it.
	refused := 0
	for i, recipient := range recipients {
		err := client.Rcpt(recipient)
		if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code >= 500 {
			if refused++; d.Test || refused == len(recipients) {
				return failf("the mail server refused recipient %d with code %d", i+1, reply.Code).permanent()
			}
		} else if err != nil {
			return err
		}
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := message.WriteTo(data); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the server has taken the message
	return nil
}

// greet returns a session that is as encrypted as the settings say, and logged in.
func (s *Email) greet(conn net.Conn, c *Client) (*smtp.Client, error) {
	host, _, _ := net.SplitHostPort(s.Server) // it was checked
	config := &tls.Config{ServerName: host, RootCAs: c.mailRoots}
	if s.mode() == implicitTLS {
		conn = tls.Client(conn, config)
	}
	client, err := smtp.NewClient(conn, host)
	if err != nil {
		return nil, err
	}
	own, _ := os.Hostname()
	if err := client.Hello(cmp.Or(own, "localhost")); err != nil {
		return nil, err
	}
	if s.mode() == startTLS {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return nil, failf("the mail server does not offer STARTTLS: check the port, or set tls").permanent()
		}
		if err := client.StartTLS(config); err != nil {
			return nil, err
		}
	}
	switch _, methods := client.Extension("AUTH"); {
	case s.User == "":
		return client, nil
	case slices.Contains(strings.Fields(methods), "PLAIN"):
		return client, client.Auth(smtp.PlainAuth("", s.User, s.Password, host, false))
	case slices.Contains(strings.Fields(methods), "LOGIN"):
		return client, client.Auth(smtp.LoginAuth(s.User, s.Password, host, false))
	}
	return nil, failf("the mail server offers no login by PLAIN or LOGIN").permanent()
}

// smtpFailure passes on only a reply's code, since its text may echo the login.
func smtpFailure(ctx context.Context, err error) *Failure {
	reply, ok := errors.AsType[*textproto.Error](err)
	switch {
	case !ok:
		return networkFailure(ctx, err)
	case reply.Code == 530 || reply.Code == 534 || reply.Code == 535:
		return failf("the mail server answered %d: check the user, the password and tls", reply.Code).permanent()
	}
	failure := failf("the mail server answered %d", reply.Code)
	failure.Permanent = reply.Code >= 500
	return failure
}

// A limitedConn ends when the server has said too much.
type limitedConn struct {
	net.Conn
	reader io.Reader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
