package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOneRuleIsSetAndUnset(t *testing.T) {
	s := newRuleSite(t)
	s.run("set shop a 200 --dry-run").has(OK, "would be version 3", "~ a: count 1 -> 200")
	s.run("set shop POST:/orders 200 --expires-in 1h --if-version 2").has(OK, "saved as version 3", "+ ")
	s.run("set shop POST:/orders 200 --expires-in 1h --if-version 2").has(OK, "was saved before")
	s.run("set shop a 1 --expires-in 5m").has(OK, "no change from version 3")
	s.run("set shop a 1.5").has(BadUsage, "count")
	s.run("set shop a NaN").has(BadUsage, "must be a number")
	s.run("set shop a 2 --judge 5m").has(BadUsage, "only a canary can be judged")
	s.run("set shop a 2 --kind degrade").has(NotFound, "needs more than a count")
	s.run("unset shop POST:/order").has(NotFound, `did you mean "POST:/orders"`)
	s.run("unset shop b").has(OK, "saved as version 4", "- ")
}

func TestAChangeWithAStartTimeIsAPlan(t *testing.T) {
	s := newRuleSite(t)
	tomorrow := time.Now().UTC().AddDate(0, 0, 2).Format(time.DateOnly)
	s.run("set shop a 500 --plan sale --expires-in 3h --zone Asia/Shanghai --at", tomorrow+" 20:00").has(OK, "Plan sale: scheduled, from "+tomorrow+" 20:00:00 +08:00 until "+tomorrow+" 23:00:00", "~ a: count 1 -> 500")
	s.run("set shop b 500 --at 10m").has(BadUsage, "+10m")
	s.run("apply --at +10m", s.file(1, 1, "")).has(BadUsage, "nothing to plan")
	s.run("apply --at +10m", s.file(1, -5, "")).has(BadUsage, "shop.yaml: line 2", "count")
	s.run("apply --at +10m --plan other", s.file(1, 7, "degrade: []")).has(OK, "~ b: count 1 -> 7")
	s.run("plan move sale --at +1h").has(OK, "Plan sale: scheduled")
	s.run("plan cancel other").has(OK, "Plan other: cancelled")
	s.run("plan list").has(OK, "sale   scheduled", "other  cancelled")
	s.run("plan status nothing").has(NotFound, "no plan")
}

// The file is the manual's, with the test's app.
func TestAPlansFileHasOneDiffOneStatusAndOneUndo(t *testing.T) {
	s := newRuleSite(t)
	manual, err := os.ReadFile("../../docs/plans.md")
	s.must(err)
	_, text, _ := strings.Cut(string(manual), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	text = strings.NewReplacer("2026-11-10 23:50", "23:50", "app: cart\n    flow:\n", "app: shop\n    degrade:\n", "count: 300", "count: 300, timeWindow: 5", "GET:/recommendations", "b").Replace(text)
	file := func(replacements ...string) string {
		path := filepath.Join(t.TempDir(), "sale.yaml")
		s.must(os.WriteFile(path, []byte(strings.NewReplacer(replacements...).Replace(text)), 0o600))
		return path
	}
	s.run("plan diff", file()).has(OK, "would be scheduled", "23:50:00 +08:00", "02:50:00 +08:00", "shop flow", "shop degrade", "  - ")
	s.run("apply", file()).has(BadUsage, "line 1")
	s.run("plan apply", s.file(1, 1, "")).has(BadUsage, "each app is an item under set")
	s.run("plan apply", file("zone: Asia/Shanghai\n", "")).has(BadUsage, "line 2: at", "add zone")
	s.run("plan apply", file("expiresIn", "expiresOn")).has(BadUsage, `did you mean "expiresIn"`)
	s.run("plan apply", file("count: 2000", "cuont: 2000")).has(BadUsage, "sale.yaml: line 10", `did you mean "count"`)
	s.run("plan apply", file("at: 23:50\n", "")).has(OK, "Plan sale: started", "shop flow: started as version 3", "shop degrade: started as version 2")
	s.run("plan undo sale").has(OK, "Plan sale: undone")
	s.run("history shop").has(OK, "change (plan sale)", "rollback (plan sale)")
	s.run("diff --exit-code", s.file(1, 1, "degrade: []")).has(OK, "no change")
}
