package receiver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	_ "time/tzdata" // a receiver's zone must work in an image that has no zone files
	"unicode"
)

// A service is the settings of one kind of receiver, and the way to send to it.
type service interface {
	check() error
	// address returns where messages go, as a URL.
	address() string
	secrets() []secret
	// pace may set Destination to any text. If it does not, the address stands for it.
	pace() Pace
	// send is called with a test or at least one group, unless the service is a heartbeat.
	send(ctx context.Context, d delivery) (groups int, failure *Failure)
}

// A secret is a setting that is never shown, with its name in JSON.
type secret struct {
	name  string
	value *string
}

// detach gives the receiver its own copy of each service that is set, and returns those with their names in JSON.
func (r *Receiver) detach() (names []string, services []service) {
	add := func(name string, s service) {
		if s != nil {
			names, services = append(names, name), append(services, s)
		}
	}
	add("webhook", detach(&r.Webhook))
	add("dingtalk", detach(&r.DingTalk))
	add("wecom", detach(&r.WeCom))
	add("feishu", detach(&r.Feishu))
	add("slack", detach(&r.Slack))
	add("teams", detach(&r.Teams))
	add("pagerduty", detach(&r.PagerDuty))
	add("email", detach(&r.Email))
	add("alertmanager", detach(&r.Alertmanager))
	add("heartbeat", detach(&r.Heartbeat))
	return names, services
}

func detach[S any, P interface {
	*S
	service
}](field *P) service {
	if *field == nil {
		return nil
	}
	settings := **field
	*field = &settings
	return *field
}

// service returns the first service that is set, if any.
func (r Receiver) service() (string, service) {
	names, services := r.detach()
	if len(names) == 0 {
		return "", nil
	}
	return names[0], services[0]
}

// Service returns the name of the service that is set, as JSON has it.
func (r Receiver) Service() string {
	name, _ := r.service()
	return name
}

// Check returns why the receiver's language, zone or service cannot be used. The error quotes no secret.
// Kept is no usable secret, so WithSecretsOf comes first.
func (r Receiver) Check() error {
	if r.Language != "" && r.Language != "en" && r.Language != "zh" {
		return fmt.Errorf("the language %q is neither en nor zh", r.Language)
	}
	if _, err := r.zone(); err != nil {
		return err
	}
	names, services := r.detach()
	if len(names) == 0 {
		return errors.New("the receiver has no service: set one of webhook, dingtalk, wecom, feishu, slack, teams, pagerduty, email, alertmanager and heartbeat")
	} else if len(names) > 1 {
		return fmt.Errorf("the receiver has both %s and %s: give each service a receiver of its own", names[0], names[1])
	}
	for _, s := range services[0].secrets() {
		if err := s.check(); err != nil {
			return fmt.Errorf("%s: %w", names[0], err)
		}
	}
	if err := services[0].check(); err != nil {
		return fmt.Errorf("%s: %w", names[0], err)
	}
	return nil
}

func (s secret) check() error {
	const limit = 4096
	switch value := *s.value; {
	case value == Kept:
		return s.notStored()
	case len(value) > limit:
		return fmt.Errorf("the setting %s is longer than %d bytes", s.name, limit)
	case strings.ContainsFunc(value, unicode.IsControl), s.name != "password" && strings.ContainsFunc(value, unicode.IsSpace):
		return fmt.Errorf("the setting %s has a space, a line end or a control character in it", s.name)
	}
	return nil
}

func (s secret) notStored() error {
	return fmt.Errorf("the setting %s is to be kept, but none is stored: give its value", s.name)
}

func (r Receiver) zone() (*time.Location, error) {
	name := r.TimeZone
	if r.Language == "zh" {
		name = cmp.Or(name, "Asia/Shanghai")
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // nodes may differ in their local zone
		return nil, fmt.Errorf("the time zone %q is unknown: give a name such as Asia/Shanghai", name)
	}
	return zone, nil
}

// Pace returns how often the receiver may and must be called.
func (r Receiver) Pace() Pace {
	name, s := r.service()
	if s == nil {
		return Pace{}
	}
	pace := s.pace()
	pace.Destination = digest(name, cmp.Or(pace.Destination, s.address()))
	return pace
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// Masked returns a copy with Kept in place of each secret that is set.
func (r Receiver) Masked() Receiver {
	_, services := r.detach()
	for _, settings := range services {
		for _, s := range settings.secrets() {
			if *s.value != "" {
				*s.value = Kept
			}
		}
	}
	return r
}

// WithSecretsOf returns a copy with the stored receiver's secret in place of each Kept. It fails if there is none,
// or if a kept password, token or key would then go to another server.
func (r Receiver) WithSecretsOf(stored Receiver) (Receiver, error) {
	storedName, old := stored.service()
	names, services := r.detach()
	for n, settings := range services {
		credential := ""
		for i, s := range settings.secrets() {
			if *s.value != Kept {
				continue
			}
			if names[n] != storedName || *old.secrets()[i].value == "" {
				return Receiver{}, fmt.Errorf("%s: %w", names[n], s.notStored())
			}
			if *s.value = *old.secrets()[i].value; s.name != "url" {
				credential = s.name
			}
		}
		if credential != "" && origin(settings.address()) != origin(old.address()) {
			err := fmt.Errorf("the server has changed, so the setting %s cannot be kept: give its value again", credential)
			return Receiver{}, fmt.Errorf("%s: %w", names[n], err)
		}
	}
	return r, nil
}

// origin returns a URL's scheme, host and port.
func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}
