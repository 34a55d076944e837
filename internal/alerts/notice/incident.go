package notice

import (
	"math"
	"slices"
	"strconv"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/messages"
)

// Incident returns the notice about one incident, with all its facts.
func (w Writer) Incident(i incident.Incident) Notice {
	return Notice{keyword + w.headline(i), append(w.details(i), w.linkLine(w.Link(i))...)}
}

// state calls an incident recovered only if that is the one thing that its end can mean.
func (w Writer) state(i incident.Incident) string {
	switch {
	case i.Watch == incident.Change:
		what, _ := w.outcome(i)
		return what
	case i.Open():
		return w.say("Firing", "告警中")
	case i.State == incident.NoData:
		return w.say("No data", "无数据")
	case i.State == incident.Removed:
		return w.say("Alert removed", "告警已移除")
	case i.Watch == incident.Collection || i.Watch == incident.Rules || i.Watch == incident.Expiry:
		return w.say("Ended", "已结束")
	}
	return w.say("Recovered", "已恢复")
}

func (w Writer) headline(i incident.Incident) string {
	switch {
	case i.Watch == incident.Blindness:
		return w.say("%s: alerts are blind", "%s：告警无法评估", w.state(i))
	case i.Watch == incident.Change:
		return w.say("%s in %s", "%s，应用 %s", w.state(i), name(i.App))
	case i.Open() && i.Severity == incident.Critical:
		return w.say("%s: %s in %s (critical)", "%s：%s，应用 %s（严重）", w.state(i), name(i.Alert), name(i.App))
	}
	return w.say("%s: %s in %s", "%s：%s，应用 %s", w.state(i), name(i.Alert), name(i.App))
}

// details returns the lines under an incident's headline, the most needed first.
func (w Writer) details(i incident.Incident) (lines []Line) {
	if i.Watch == incident.Change {
		return w.changeDetails(i)
	}
	facts := slices.DeleteFunc(w.facts(i), func(text string) bool { return text == "" })
	if !i.Open() && len(facts) > 0 {
		facts = slices.Insert(facts, 0, w.say("When it fired:", "触发时的情况："))
	}
	for _, text := range slices.Concat(w.subject(i), []string{w.meaning(i), w.period(i)}, facts) {
		if text != "" {
			lines = append(lines, Line{Text: text})
		}
	}
	return lines
}

func (w Writer) subject(i incident.Incident) (lines []string) {
	if i.Resource != "" && !w.WithoutNames {
		lines = append(lines, w.say("Resource: %s", "资源：%s", name(i.Resource)))
	}
	if i.Machine != "" {
		lines = append(lines, w.say("Machine: %s", "机器：%s", name(i.Machine)))
	}
	if i.Kind != "" {
		lines = append(lines, w.say("Kind of rules: %s", "规则类型：%s", w.kind(i.Kind)))
	}
	if i.Others && i.Facts.Others > 0 {
		lines = append(lines, w.say("It stands for %d more, too many to list one by one.", "它代表另外 %d 项，数量过多，不再逐一列出。", i.Facts.Others))
	} else if i.Others {
		lines = append(lines, w.say("It stands for the rest, too many to list one by one.", "它代表其余各项，数量过多，不再逐一列出。"))
	}
	return lines
}

func (w Writer) kind(kind string) string {
	switch kind {
	case "flow":
		return w.say("flow", "流控规则")
	case "degrade":
		return w.say("circuit breaker", "熔断规则")
	case "param-flow":
		return w.say("hot parameter", "热点规则")
	case "system":
		return w.say("system", "系统规则")
	case "authority":
		return w.say("authority", "授权规则")
	case "gateway-flow":
		return w.say("gateway flow", "网关流控规则")
	case "gateway-api":
		return w.say("gateway API", "网关 API 分组")
	}
	return name(kind)
}

// meaning says what the state means for the watch, where the headline and the facts do not.
func (w Writer) meaning(i incident.Incident) string {
	switch i.State {
	case incident.LacksData:
		return w.say("The latest data is too incomplete to say whether this still holds.", "最新数据不完整，无法判断问题是否仍然存在。")
	case incident.NoData:
		return w.say("It was closed because data was missing for too long. The problem may still be there.", "因数据缺失过久而关闭，问题可能仍然存在。")
	case incident.Removed:
		return w.say("Its alert was deleted, disabled or changed. The problem may still be there.", "告警已被删除、停用或修改，问题可能仍然存在。")
	}
	var open, ended string
	switch i.Watch {
	case incident.Collection:
		open = w.say("Metrics are not being collected.", "监控数据未被采集。")
		ended = w.say("The machine is collected again, or has left.", "机器已重新被采集，或已下线。")
	case incident.Rules:
		open = w.say("The wanted rules are not in force, or have drifted.", "期望规则未生效，或被外部修改。")
		ended = w.say("The rules are in force again, or the machine has left.", "规则已重新生效，或机器已下线。")
	case incident.Expiry:
		open = w.say("A temporary rule is about to end.", "临时规则即将到期。")
		ended = w.say("The temporary rule has ended, or was kept.", "临时规则已到期，或已被保留。")
	case incident.Blindness:
		open = w.say("Muster cannot evaluate alerts, so silence does not mean that all is well.", "Muster 无法评估告警，没有消息不代表一切正常。")
		ended = w.say("Muster evaluates alerts again.", "Muster 已重新开始评估告警。")
	}
	if i.Open() {
		return open
	}
	return ended
}

// period gives an end its start too, since the receiver may never have been told of that.
func (w Writer) period(i incident.Incident) string {
	if i.Open() {
		return w.say("Since %s", "开始于 %s", w.date(i.Started))
	}
	return w.say("Began %s, ended %s", "开始于 %s，结束于 %s", w.date(i.Started), w.date(i.Ended))
}

// facts returns an empty text for each fact that is not known.
func (w Writer) facts(i incident.Incident) []string {
	f := i.Facts
	lines := append(w.traffic(f.Traffic), w.machines(f), w.limit(f.Limit))
	if !f.Expires.IsZero() {
		lines = append(lines, w.say("The rule ends at %s", "规则到期时间：%s", w.date(f.Expires)))
	}
	if len(f.Temporary) > 0 && !w.WithoutNames {
		lines = append(lines, w.say("Resources: %s", "资源：%s", w.names(f.Temporary)))
	}
	if f.Cause != "" && !w.WithoutNames { // a cause can quote a machine's reply
		lines = append(lines, w.say("Cause: %s", "原因：%s", w.message(f.Cause)))
	}
	if f.Fix != "" && !w.WithoutNames {
		lines = append(lines, w.say("Fix: %s", "处理方法：%s", w.message(f.Fix)))
	}
	lines = append(lines, w.ruleChange(f.RuleChange), w.arrivals(f.Arrivals))
	if i.When != "" && !i.AllApps && !w.WithoutNames { // a condition on all apps may name others
		lines = append(lines, w.say("Condition: %s", "条件：%s", Clean(i.When, sentenceBytes)))
	}
	return lines
}

func (w Writer) message(english string) string {
	if w.Chinese {
		return Clean(messages.Parse(english).Chinese(), sentenceBytes)
	}
	return Clean(english, sentenceBytes)
}

// names lists the first few.
func (w Writer) names(all []string) string {
	const most = 5
	var shown []string
	for _, text := range all[:min(len(all), most)] {
		shown = append(shown, name(text))
	}
	if len(all) > most {
		shown = append(shown, "…")
	}
	return w.list(shown)
}

func (w Writer) traffic(t *incident.Traffic) (lines []string) {
	if t == nil {
		return nil
	}
	count := func(n int64) string {
		if t.Partial {
			return w.say("at least %d", "至少 %d", n)
		}
		return strconv.FormatInt(n, 10)
	}
	var counts []string
	if t.Block > 0 {
		counts = append(counts, w.say("%s blocked", "%s 次被拒绝", count(t.Block)))
	}
	if t.Pass > 0 {
		counts = append(counts, w.say("%s passed", "%s 次通过", count(t.Pass)))
	}
	if t.Exception > 0 {
		counts = append(counts, w.say("%s failed", "%s 次异常", count(t.Exception)))
	}
	if counts == nil && !t.Partial {
		counts = append(counts, w.say("none", "无"))
	}
	if counts != nil {
		lines = append(lines, w.say("Calls from %s to %s: %s", "%s 至 %s 的调用：%s", w.clock(t.From), w.clock(t.To), w.list(counts)))
	}
	if t.LastWeek != nil && *t.LastWeek > 0 {
		lines = append(lines, w.say("Calls a week before: %d", "上周同期的调用：%d 次", *t.LastWeek))
	} else if t.LastWeek != nil {
		lines = append(lines, w.say("Calls a week before: none", "上周同期的调用：无"))
	}
	if rt := math.Round(t.RT*10) / 10; rt > 0 {
		lines = append(lines, w.say("Mean response time: %s ms", "平均响应时间：%s 毫秒", decimal(rt)))
	}
	if t.MachinePeakPass > 0 {
		lines = append(lines, w.say("Peak on one machine: %s passed in a second", "单机峰值：每秒 %s 次通过", count(t.MachinePeakPass)))
	}
	return lines
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func (w Writer) machines(f incident.Facts) string {
	var share string
	switch {
	case f.Affected == 0:
		return ""
	case f.Affected == 1 && f.Expected == 1:
		share = w.say("the only one", "唯一的一台")
	case f.Affected == f.Expected:
		share = w.say("all %d", "全部 %d 台", f.Expected)
	case f.Affected < f.Expected:
		share = w.say("%d of %d", "%d 台，共 %d 台", f.Affected, f.Expected)
	default:
		share = w.say("%d", "%d 台", f.Affected)
	}
	if len(f.Machines) == 0 || w.WithoutNames {
		return w.say("Machines: %s", "涉及机器：%s", share)
	}
	return w.say("Machines: %s (%s)", "涉及机器：%s（%s）", share, w.names(f.Machines))
}

func (w Writer) limit(l *incident.Limit) string {
	if l == nil {
		return ""
	}
	var limit string
	switch {
	case !l.Found:
		limit = w.say("no flow rule limits this resource's rate", "没有流控规则限制该资源的 QPS")
	case l.PerSecond == 0:
		limit = w.say("no call may pass", "不允许任何调用通过")
	case l.Shared:
		limit = w.say("%s a second, for all machines together", "所有机器合计每秒 %s 次", decimal(l.PerSecond))
	default:
		limit = w.say("%s a second", "每秒 %s 次", decimal(l.PerSecond))
	}
	if l.Machine == "" || w.WithoutNames {
		return w.say("Limit on one machine: %s", "一台机器上的阈值：%s", limit)
	}
	return w.say("Limit on %s: %s", "%s 上的阈值：%s", name(l.Machine), limit)
}

func (w Writer) ruleChange(c *incident.RuleChange) string {
	if c == nil {
		return ""
	}
	text := w.say("Rules changed at %s: %s, version %d", "%s 规则有变更：%s，版本 %d", w.clock(c.Time), w.kind(c.Kind), c.Version)
	if c.Author != "" && !w.WithoutNames {
		text += w.say(", by %s", "，修改人 %s", name(c.Author))
	}
	if c.Reason != "" && !w.WithoutNames {
		text += w.say(" (%s)", "（%s）", name(c.Reason))
	}
	return text
}

func (w Writer) arrivals(a *incident.Arrivals) string {
	if a == nil || a.Count == 0 {
		return ""
	}
	text := w.say("New machines: %d, the latest at %s", "新增机器：%d 台，最近一台加入于 %s", a.Count, w.clock(a.Time))
	if a.Latest != "" && !w.WithoutNames {
		text += w.say(" (%s)", "（%s）", name(a.Latest))
	}
	return text
}
