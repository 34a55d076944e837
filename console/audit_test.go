package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
)

// auditActions follows the pages of a query, and returns each entry's action and subject.
func (s *site) auditActions(query string, headers ...string) (entries []string) {
	for cursor := ""; ; {
		page := decode[api.AuditPage](s.get("/api/v1/audit?"+query+cursor, headers...))
		for _, e := range page.Entries {
			entries = append(entries, strings.TrimSpace(e.Action+" "+e.Subject))
		}
		if page.Next == "" {
			return entries
		}
		cursor = "&cursor=" + page.Next
	}
}

func TestAnAppsAdminSeesTheEntriesOfItsTokensAndNoOthers(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		owner, admin := s.token("admin:shop"), s.token("admin")
		s.beat("shop", "127.0.0.1", 1)
		for _, step := range [][3]string{
			{"POST", "/api/v1/tokens", `{"name":"ci","roles":[{"role":"editor","app":"shop"}]}`},
			{"POST", "/app/shop/machine/remove.json?ip=127.0.0.1&port=1"},
			{"POST", "/api/v1/tokens", `{"name":"both","roles":[{"role":"viewer","app":"shop"},{"role":"viewer","app":"cart"}]}`},
			{"POST", "/api/v1/tokens", `{"name":"other","roles":[{"role":"viewer","app":"cart"}]}`},
			{"POST", "/api/v1/users", `{"name":"ada","password":"` + password + `","roles":[{"role":"admin"}]}`},
			{"POST", "/api/v1/users", `{"name":"bob","password":"` + password + `","roles":[{"role":"viewer","app":"shop"}]}`},
			{"DELETE", "/api/v1/tokens/ci"},
		} {
			time.Sleep(time.Second)
			s.send(step[0], step[1], step[2], jsonType, admin).has(200, "")
		}
		for _, query := range []string{"", "limit=1&brief=true", "limit=3"} {
			s.want(query, s.auditActions(query, owner), "[tokens.revoke ci machines.remove tokens.add ci tokens.add admin.shop]")
		}
		s.want("filtered", s.auditActions("action=tokens.r", owner), "[tokens.revoke ci]")
		s.want("an editor's", s.auditActions("", s.token("editor:shop")), "[machines.remove]")
	})
}

func TestWhatIsRefusedIsNotAuditedAsDone(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.startWorker()
		s.sendJSON("POST", "/api/v1/jobs/fetch/workers/nobody/drain", "").has(404, "no such worker")
		s.sendJSON("POST", "/api/v1/jobs/fetch/resume", "").has(200, "")
		s.send("POST", "/app/shop/machine/remove.json?ip=127.0.0.1&port=2", "").has(200, "no such machine")
		s.want("after refusals", s.auditActions(""), "[]")
		s.sendJSON("POST", "/api/v1/jobs/fetch/workers/w/drain", "").has(200, "")
		for _, actor := range []string{"@anonymous", "anonymous", "+Anonymous+"} {
			s.want(actor, s.auditActions("actor="+actor), "[jobs.drain fetch]")
		}
		s.want("part of a name", s.auditActions("actor=anon"), "[]")
		s.send("POST", "/api/v1/import?app=shop&machine=x", logLine, textType).has(400, "is not an IP address")
		s.want("a refused import", s.auditActions("action=metrics.import_"), "[metrics.import_failed]")
	})
}
