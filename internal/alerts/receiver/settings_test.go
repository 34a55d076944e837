package receiver

import (
	"net/netip"
	"strings"
	"testing"
	"time"
)

// The guard is tested only through pure functions. No test dials these addresses.
func TestForbiddenAddresses(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `169.254.169.254 169.254.0.23 fe80::1 fe80::1%eth0 0.0.0.0 0.1.2.3 :: 224.0.0.1 ff02::1 255.255.255.255
			100.100.100.200 fd00:ec2::254 fd00:ec2::254%eth0 168.63.129.16 192.0.0.192 ::ffff:169.254.169.254 ::ffff:100.100.100.200
			::ffff:0.0.0.0 ::169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b:1::6464:64c8 2002:a9fe:a9fe::1`,
		false: `127.0.0.1 ::1 10.0.0.1 192.168.1.1 100.100.100.201 203.0.113.5 fd00::1 2001:db8::1 ::ffff:10.0.0.1 64:ff9b::cb00:7105`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			ip := netip.MustParseAddr(address)
			if forbidden(ip) != want || (checkHost(address) != nil) != want || (guard("tcp", netip.AddrPortFrom(ip, 80).String(), nil) != nil) != want {
				t.Errorf("%s: want forbidden to be %t", address, want)
			}
		}
	}
}

func hook(url string) Receiver { return Receiver{Name: "on-call", Webhook: &Webhook{URL: url}} }

func email(change func(*Email)) Receiver {
	e := Email{Server: "smtp.example.com:465", User: "ann", Password: "hush hush", From: "Muster <muster@example.com>", To: []string{"sre@example.com"}}
	change(&e)
	return Receiver{Email: &e}
}

func TestCheckNamesTheCauseAndQuotesNoSecret(t *testing.T) {
	for _, c := range []struct {
		r    Receiver
		want string
	}{
		{hook("HTTPS://ann:hush@my_host.example.com.:8443/hush?a=hush"), ""},
		{hook("http://[::1]:9000"), ""},
		{email(func(*Email) {}), ""},
		{Receiver{}, "no service"},
		{Receiver{Slack: &Slack{}, Teams: &Teams{}}, "both slack and teams"},
		{Receiver{Language: "fr"}, "neither en nor zh"},
		{Receiver{TimeZone: "Mars/Base"}, "time zone"},
		{Receiver{TimeZone: "Local"}, "time zone"},
		{hook(""), "missing"},
		{hook(Kept), "none is stored"},
		{hook("hush.example.com/hush"), "must begin with"},
		{hook("ftp://hush/"), "must begin with"},
		{hook("https://hush/hush\n"), "line end"},
		{hook(" https://hush/"), "a space"},
		{hook("https://hush/a#hush"), "has a #"},
		{hook("https://hush/%zz"), "malformed"},
		{hook("https://hush:99999/"), "port"},
		{hook("https:///hush"), "host is missing"},
		{hook("http://１２７.０.０.１/hush"), "no host name"},
		{hook("http://2130706433/hush"), "no plain IP"},
		{hook("http://0x7F.1/hush"), "no plain IP"},
		{hook("http://127.0.0.1./hush"), "no plain IP"},
		{hook("http://[::ffff:a9fe:a9fe]/hush"), "metadata"},
		{hook("http://Metadata.Google.Internal./hush"), "metadata"},
		{Receiver{PagerDuty: &PagerDuty{Key: "hush"}}, "has 32"},
		{Receiver{Heartbeat: &Heartbeat{URL: "http://hush", Every: "5s"}}, "10s to 1h"},
		{Receiver{Heartbeat: &Heartbeat{URL: "http://hush", Every: "often"}}, "10s to 1h"},
		{email(func(e *Email) { e.Server = "hush" }), "host and a port"},
		{email(func(e *Email) { e.Server = "169.254.169.254:25" }), "metadata"},
		{email(func(e *Email) { e.TLS = "none" }), "without TLS"},
		{email(func(e *Email) { e.TLS = "ssl" }), "must be implicit"},
		{email(func(e *Email) { e.User = "" }), "both a user"},
		{email(func(e *Email) { e.To = nil }), "must list"},
		{email(func(e *Email) { e.To = []string{"a@example.com\r\nBcc: b@example.com"} }), "not one e-mail address"},
	} {
		err := c.r.Check()
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s: got %v, want %q", encode(c.r), err, c.want)
		}
	}
}

func TestMaskedSecretsComeBack(t *testing.T) {
	const url = "https://hush.example.com/hush"
	for _, r := range []Receiver{
		{Webhook: &Webhook{url, "hush"}}, {DingTalk: &DingTalk{url, "hush"}}, {WeCom: &WeCom{url}}, {Feishu: &Feishu{url, "hush"}},
		{Slack: &Slack{url}}, {Teams: &Teams{url}}, {PagerDuty: &PagerDuty{"hush", url}}, {PagerDuty: &PagerDuty{Key: "hush"}},
		{Alertmanager: &Alertmanager{url, "hush"}}, {Heartbeat: &Heartbeat{URL: url}}, email(func(*Email) {}),
	} {
		before, masked := string(encode(r)), r.Masked()
		back, err := masked.WithSecretsOf(r)
		if err != nil || string(encode(back)) != before || string(encode(r)) != before || !strings.Contains(before, `"`+r.Service()+`":`) {
			t.Errorf("%s came back as %s, %v", before, encode(back), err)
		}
		if shown := string(encode(masked)) + r.Pace().Destination; strings.Contains(shown, "hush") {
			t.Errorf("a secret is in %s", shown)
		}
		if _, err := masked.WithSecretsOf(Receiver{}); err == nil {
			t.Errorf("%s kept what was not stored", r.Service())
		}
	}
}

func TestAKeptSecretGoesToNoOtherServer(t *testing.T) {
	token := func(url, token string) Receiver { return Receiver{Webhook: &Webhook{url, token}} }
	stored := token("https://a.test/1", "hush")
	for _, c := range []struct {
		changed, stored Receiver
		allowed         bool
	}{
		{token("https://a.test/2", Kept), stored, true},
		{token("https://b.test/1", "new"), stored, true},
		{token("https://b.test/1", Kept), stored, false},
		{token("http://a.test/1", Kept), stored, false},
		{Receiver{Slack: &Slack{Kept}}, stored, false},
		{Receiver{PagerDuty: &PagerDuty{Kept, "https://b.test"}}, Receiver{PagerDuty: &PagerDuty{Key: "hush"}}, false},
		{email(func(e *Email) { e.Password, e.Server = Kept, "b.test:465" }), email(func(*Email) {}), false},
	} {
		if _, err := c.changed.WithSecretsOf(c.stored); (err == nil) != c.allowed {
			t.Errorf("%s: got %v", encode(c.changed), err)
		}
	}
}

func TestPace(t *testing.T) {
	ding := func(query string) Pace { return Receiver{DingTalk: &DingTalk{URL: "https://a.test/?" + query}}.Pace() }
	if one := ding("access_token=1"); one != ding("x=y&access_token=1") || one == ding("access_token=2") {
		t.Error("a destination must be one robot")
	}
	if pace := (Receiver{Heartbeat: &Heartbeat{Every: "30s"}}).Pace(); pace.Gap != 0 || pace.Repeat != 30*time.Second {
		t.Errorf("a heartbeat has %+v", pace)
	}
}
