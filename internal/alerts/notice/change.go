package notice

import (
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// mostFigures is how many resources' figures a message has.
const mostFigures = 3

// outcome says what has become of a change that nobody watched, and what that means for the rules.
func (w Writer) outcome(i incident.Incident) (what, meaning string) {
	switch i.Alert {
	case incident.CanaryPassed:
		return w.say("Canary passed", "灰度验证通过"), w.say("Its rules now go to all machines.", "其规则已开始发布到全部机器。")
	case incident.CanaryFailed:
		return w.say("Canary failed", "灰度验证未通过"), w.say("It was aborted, and its machines get the others' rules again.", "灰度已中止，灰度机器将恢复为其他机器的规则。")
	case incident.CanaryInconclusive:
		return w.say("Canary inconclusive", "灰度验证无结论"), w.say("It stays on its machines until someone promotes or aborts it.", "灰度将保持现状，直到有人全量发布或中止。")
	case incident.PlanMissed:
		what = w.say("Plan missed", "计划已错过")
	default:
		what = w.say("Plan failed", "计划执行失败")
	}
	return what, w.say("The planned rules have not come into force, and will not by themselves.", "计划中的规则没有生效，之后也不会自动生效。")
}

func (w Writer) changeDetails(i incident.Incident) (lines []Line) {
	_, meaning := w.outcome(i)
	texts := append(w.subject(i), meaning)
	if f := i.Facts; f.Version != 0 {
		texts = append(texts, w.say("At %s, as version %d", "时间 %s，版本 %d", w.date(i.Started), f.Version))
	} else {
		texts = append(texts, w.say("At %s", "时间 %s", w.date(i.Started)))
	}
	if i.Facts.Plan != "" && !w.WithoutNames {
		texts = append(texts, w.say("Plan: %s", "计划：%s", name(i.Facts.Plan)))
	}
	if !w.WithoutNames {
		texts = append(texts, w.say("Cause: %s", "原因：%s", w.message(i.Facts.Cause)))
	}
	for _, f := range i.Facts.Canary[:min(len(i.Facts.Canary), mostFigures)] {
		switch {
		case f.Resource == "":
			texts = append(texts, w.say("The other resources:", "其他资源："))
		case !w.WithoutNames:
			texts = append(texts, w.say("Resource: %s", "资源：%s", name(f.Resource)))
		}
		texts = append(texts, w.conduct(w.say("Canary", "灰度机器"), f.Canary), w.conduct(w.say("Expected", "预期"), f.Expected), w.conduct(w.say("Others", "其他机器"), f.Others))
	}
	for _, text := range texts {
		lines = append(lines, Line{Text: text})
	}
	return lines
}

func (w Writer) conduct(whose string, c rulebook.Conduct) string {
	return w.say("%s: %d calls, %d blocked, %d failed, %s ms", "%s：%d 次调用，%d 次被拒绝，%d 次异常，%s 毫秒", whose, c.Calls, c.Blocked, c.Failed, decimal(c.RT))
}
