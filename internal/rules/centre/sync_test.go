package centre

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
)

var (
	permanent = rulebook.Guard{}
	forAWhile = rulebook.Guard{Expiry: time.Minute}
	onHalf    = rulebook.Guard{Percent: 50}
)

func TestBindingWritesNothingAndChangesGoOnlyToTheCentre(t *testing.T) {
	inEachCentre(t, func(w *world) {
		first, second := w.boundShop("a=1")
		w.want("the config", w.Get(w.location), listOf("a=1"))
		w.wantEverywhere("a=1")
		w.change("a=2 查询=3", forAWhile)
		w.wantEverywhere("a=2 查询=3")
		if content := w.Get(w.location); strings.Contains(content, "null") || !strings.Contains(content, "查询") {
			w.Errorf("the config is %s", content)
		}
		time.Sleep(time.Minute)
		w.wantEverywhere("a=1")
		_, err := w.book.Rollback(w.ctx, request("shop"), 2, rulebook.Guard{Existing: rulebook.Ends})
		w.must(err)
		time.Sleep(2 * time.Second)
		w.wantEverywhere("a=2 查询=3")
		w.wantHistory("shop", "bind change expire rollback")
		w.want("pushes", fmt.Sprint(first.Writes()+second.Writes()), "0")
	})
}

func TestAnEditInTheCentreBecomesAVersionAndIsNeverUndone(t *testing.T) {
	inEachCentre(t, func(w *world) {
		w.boundShop("a=1 b=1")
		w.change("a=2 b=2", forAWhile)
		w.edit(listOf("a=2 b=7 c=1"))
		w.wantHistory("shop", "bind change outside")
		w.wantIn(w.audited("rules.outside"), "changed from outside")
		w.want("the config", w.Get(w.location), listOf("a=2 b=7 c=1"))
		time.Sleep(time.Minute)
		w.wantEverywhere("a=1 b=7 c=1") // only the rule that nobody touched goes back

		w.edit(" " + w.Get(w.location))
		w.restartFollower()
		time.Sleep(time.Minute)
		w.wantHistory("shop", "bind change outside expire")
	})
}

func TestAConfigThatIsDeletedOrUnreadableIsNeitherTakenNorOverwritten(t *testing.T) {
	inEachCentre(t, func(w *world) {
		w.boundShop("a=1")
		for content, words := range map[string]string{
			"": "It was deleted", `[{"resource":"a","count":`: "cannot be read", `[{"resource":"a","count":"x"}]`: "not a number",
			`{"resource":"a","count":2}`: "cannot be read", "null": "cannot be read", `[{"name":"a"}]`: "not a flow rule",
		} {
			if w.Put(w.location, content); content == "" {
				w.Delete(w.location)
			}
			time.Sleep(time.Minute)
			w.wantIn(w.status().Problem, words)
			_, err := w.try(request("shop"), "a=5", permanent)
			w.refused(err, "muster rules republish")
			w.want("the config", w.Get(w.location), content)
			w.step(rulebook.Republish)
			w.wantEverywhere("a=1")
		}
		w.wantIn(w.audited("rules.drift"), rulebook.Unusable)
	})
}

func TestAChangeWaitsForACentreThatIsDownAndCanBePushedMeanwhile(t *testing.T) {
	inEachCentre(t, func(w *world) {
		first, _ := w.boundShop("a=1")
		w.SetDown(true)
		w.wantIn(w.change("a=2", permanent).Waits, "muster rules push")
		time.Sleep(time.Minute)
		if p := w.status(); !p.Waits || p.Pending != 2 || !strings.Contains(p.Problem, "cannot follow") {
			w.Fatalf("the status is %+v", p)
		}
		_, err := w.try(request("shop"), "a=3", onHalf)
		w.refused(err, "a canary needs")

		w.step(rulebook.Push)
		w.wantHeld("a=2", "a=2")
		first.Restart()
		w.change("a=4", permanent)
		time.Sleep(time.Hour)
		w.wantHeld("a=4", "a=4")
		w.wantIn(w.status().Pushed, "until the config centre has")

		w.restartFollower()
		w.SetDown(false)
		time.Sleep(time.Minute)
		w.wantEverywhere("a=4")
		w.want("the push", w.status().Pushed, "")
	})
}

func TestAChangeThatWaitsAndAnEditAreBothKept(t *testing.T) {
	inEachCentre(t, func(w *world) {
		w.boundShop("a=1 b=1 c=1")
		w.SetDown(true)
		w.change("a=2 b=2 c=1 d=2", permanent)
		w.Put(w.location, listOf("a=1 b=9 e=9"))
		w.SetDown(false)
		time.Sleep(2 * noticed)
		w.wantEverywhere("a=2 b=9 d=2 e=9")
		w.wantHistory("shop", "bind change outside change")
		w.wantIn(w.audited("rules.outside"), `replaces a waiting change of 1 rules, such as that of "b"`)
	})
}

func TestAnEditJustBeforeAWriteIsKeptWhereTheServerCanCompareAndSet(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.boundShop("a=1 b=1")
		w.nacos.BeforeNextPublish(func() { w.Put(w.location, listOf("a=1 b=9")) })
		w.change("a=2 b=1", permanent)
		time.Sleep(noticed)
		w.wantEverywhere("a=2 b=9")
	})
}

func TestAWriteWhoseAnswerWasLostIsNotTakenForAnEdit(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.boundShop("a=1")
		w.nacos.BeforeNextPublish(func() { w.SetDown(true) })
		w.change("a=2", permanent)
		w.change("a=3", permanent)
		w.wantHeld("a=2")
		w.SetDown(false)
		time.Sleep(2 * noticed)
		w.wantEverywhere("a=3")
		w.wantHistory("shop", "bind change change")
	})
}

// onTrial returns the limits of the canary's machine, and then of the other.
func (w *world) onTrial(canary rulebook.Outcome) string {
	first, second := w.machines[0], w.machines[1]
	if canary.Canary.Machines[0] != first.Address().String() {
		first, second = second, first
	}
	return limitsOf(w.parse(first.Get("flow"))) + "; " + limitsOf(w.parse(second.Get("flow")))
}

func TestACanaryGoesByBetaAndOutlastsAnEditOfAnotherRule(t *testing.T) {
	inEachCentre(t, func(w *world) {
		w.boundShop("a=1 b=1")
		canary := w.change("a=2 b=1", onHalf)
		w.want("the machines", w.onTrial(canary), "a=2 b=1; a=1 b=1")
		w.want("the status", w.status().Summary, "2 of 2 verified")
		w.edit(listOf("a=1 b=9"))
		time.Sleep(noticed)
		w.want("the machines", w.onTrial(canary), "a=2 b=9; a=1 b=9")
		w.step(rulebook.Abort)
		w.wantEverywhere("a=1 b=9")

		w.change("a=3 b=9", onHalf)
		w.step(rulebook.Promote)
		w.wantEverywhere("a=3 b=9")
		w.change("a=4 b=9", permanent)
		w.wantHeld("a=4 b=9", "a=4 b=9") // no beta is left behind
	})
}

func TestABetaThatSomeoneEditsOrStopsIsFollowed(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.boundShop("a=1")
		canary := w.change("a=2", onHalf)
		_, ips := w.nacos.Beta(w.location)
		w.nacos.PutBeta(w.location, listOf("a=5"), ips...)
		time.Sleep(noticed)
		w.want("the machines", w.onTrial(canary)+", "+w.status().Summary, "a=5; a=1, 2 of 2 verified")
		w.nacos.PutBeta(w.location, "")
		time.Sleep(noticed)
		w.wantEverywhere("a=1")
		w.wantHistory("shop", "bind change outside outside")
	})
}

func TestACanaryIsRefusedWhereABetaWouldReachOtherMachines(t *testing.T) {
	for words, arrange := range map[string]func(*world){
		"several are at 127.0.0.":     func(w *world) { w.start("shop", 2, w.location); w.start("shop", 3, w.location) },
		"no listener at 127.0.0.4":    func(w *world) { w.start("shop", 4, w.location+"-other") },
		"a beta that is not Muster's": func(w *world) { w.nacos.PutBeta(w.location, "[]", "127.0.0.9") },
	} {
		inWorld(t, fakenacos.V2, func(w *world) {
			w.boundShop("a=1")
			arrange(w)
			_, err := w.try(request("shop"), "a=2", rulebook.Guard{Percent: 1})
			w.refused(err, words)
		})
	}
}

func TestAChangeOfASharedConfigNamesAllWhomItReaches(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.start("cart", 4, w.location)
		w.start("pay", 5, w.location)
		w.boundShop("a=1")
		bound, err := w.service.Bind(w.ctx, request("cart"), Binding{Location: w.location})
		w.must(err)
		w.want("the binding's reach", fmt.Sprint(bound.Reaches), `[the flow rules of "shop" app "pay"]`)

		r := request("shop")
		_, err = w.try(r, "a=2", permanent)
		w.refused(err, `would also reach the flow rules of "cart", app "pay"`)
		r.Shared = true
		_, err = w.try(r, "a=2", onHalf)
		w.refused(err, "one beta for all its readers")
		_, err = w.try(r, "a=2", permanent)
		w.must(err)
		time.Sleep(time.Minute)
		w.wantEverywhere("a=2")
		w.wantHistory("cart", "bind outside")

		w.ctx = access.WithCaller(w.ctx, access.Caller{Grants: access.Grants{{Role: access.Editor, App: "shop"}}})
		if _, err = w.try(r, "a=3", permanent); !errors.Is(err, access.ErrForbidden) || strings.Contains(err.Error(), "cart") {
			w.Errorf("an editor of one app gets %v", err)
		}
	})
}

func TestApolloIsNotReleasedOverOtherPeoplesDrafts(t *testing.T) {
	inWorld(t, "apollo", func(w *world) {
		w.boundShop("a=1")
		w.change("a=2", forAWhile)
		other := strings.Replace(w.location, "shop-flow-rules", "timeout", 1)
		w.apollo.Draft(other, "5", "bo")
		_, err := w.try(request("shop"), "a=2 b=1", permanent)
		w.refused(err, "timeout")
		time.Sleep(2 * time.Minute)
		w.wantIn(w.status().Problem, "timeout")
		w.want("the other key", w.Get(other), "")
		w.apollo.Release(other)
		time.Sleep(2 * noticed)
		w.wantEverywhere("a=1")
	})
}

func TestAMachineThatDoesNotFollowIsToldWhy(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		_, second := w.boundShop("a=1")
		w.start("shop", 4, "nacos:///DEFAULT_GROUP/shop-flow-rules")
		second.Set("flow", "[]")
		time.Sleep(time.Minute)
		details := map[string]string{}
		for _, m := range w.status().Machines {
			details[m.Machine] = string(m.State) + ": " + m.Detail
		}
		w.wantIn(details["127.0.0.3:2"], "mismatch: it has got "+w.location+", but has not loaded it")
		w.wantIn(details["127.0.0.4:3"], "mismatch: Nacos has no listener")

		w.edit("// the sale\n" + listOf("a=2"))
		w.wantHistory("shop", "bind outside")
		w.wantIn(w.status().Problem, "Spring Cloud Alibaba refuses all of it")
		w.step(rulebook.Republish)
		w.wantHeld("a=2", "a=2")
	})
}

func TestAnAppThatGetsRulesFromElsewhereIsNotFoughtAndIsToldWhatToBind(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.Put(w.location, listOf("a=1"))
		first, _, third := w.start("shop", 2, w.location), w.start("shop", 3, w.location), w.start("shop", 4, w.location)
		_, err := w.book.Adopt(w.ctx, request("shop"), w.parse(listOf("a=1")))
		w.must(err)
		w.change("a=2", permanent)

		first.Set("flow", listOf("by-hand=1"))
		time.Sleep(time.Minute)
		w.wantHeld("a=2", "a=2", "a=2")

		for _, limits := range []string{"a=7", "a=8"} {
			w.edit(listOf(limits))
			time.Sleep(time.Hour)
			w.wantHeld(limits, limits, limits)
		}
		p := w.status()
		w.wantIn(p.Problem, w.location)
		w.wantIn(string(p.Machines[0].State)+p.Machines[0].Detail, string(publish.Drift)+"the app's machines get these rules from elsewhere")

		third.Restart()
		time.Sleep(10 * time.Second)
		w.wantHeld("a=8", "a=8", "a=2")
		third.Set("flow", listOf("a=8")) // its data source has loaded
		time.Sleep(time.Hour)
		w.wantHeld("a=8", "a=8", "a=8")
		w.step(rulebook.Republish)
		w.wantHeld("a=2", "a=2", "a=2")
	})
}

func TestTheOnlyMachineIsRepairedOnceAndToldOfItsOwnDataSource(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.start("shop", 2, w.location)
		_, err := w.book.Adopt(w.ctx, request("shop"), nil)
		w.must(err)
		w.change("a=2", permanent)
		w.edit(listOf("a=7"))
		time.Sleep(time.Minute)
		w.wantHeld("a=2")
		w.wantIn(w.status().Machines[0].Detail, "competes with Muster")
		w.edit(listOf("a=8"))
		time.Sleep(time.Hour)
		w.wantHeld("a=8")
	})
}

func TestAMissingConfigIsMadeOnlyWhenAskedFor(t *testing.T) {
	inEachCentre(t, func(w *world) {
		w.start("shop", 2, w.location)
		_, err := w.book.Adopt(w.ctx, request("shop"), w.parse(listOf("a=1")))
		w.must(err)
		_, err = w.service.Bind(w.ctx, request("shop"), Binding{Location: w.location})
		w.refused(err, "does not exist")
		preview := request("shop")
		preview.DryRun = true
		shown, err := w.service.Bind(w.ctx, preview, Binding{Location: w.location, Create: true})
		w.must(err)
		asShown := Binding{Location: w.location, Create: true, IfRevision: shown.Revision}
		w.Put(w.location, listOf("unseen=1"))
		_, err = w.service.Bind(w.ctx, request("shop"), asShown)
		w.refused(err, "has changed since you saw it")
		w.Delete(w.location)
		_, err = w.service.Bind(w.ctx, request("shop"), asShown)
		w.must(err)
		time.Sleep(noticed)
		w.wantEverywhere("a=1")

		_, err = w.book.Release(w.ctx, request("shop"))
		w.must(err)
		w.edit(listOf("a=2"))
		w.wantHistory("shop", "adopt bind release")
	})
}

func TestNothingIsBoundWhileAnOlderNodeRuns(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.Put(w.location, "[]")
		w.service.Book.HasOlderNodes = func() bool { return true }
		_, err := w.service.Bind(w.ctx, request("shop"), Binding{Location: w.location})
		w.refused(err, "finish the upgrade first")
	})
}

func TestTwoHundredMachinesAreVerifiedWithinTwoSeconds(t *testing.T) {
	inWorld(t, fakenacos.V2, func(w *world) {
		w.Put(w.location, listOf("a=1"))
		for host := range byte(200) {
			w.start("shop", 2+host, w.location)
		}
		_, err := w.service.Bind(w.ctx, request("shop"), Binding{Location: w.location})
		w.must(err)
		time.Sleep(2 * time.Second)
		w.change("a=2", permanent)
		w.want("the status", w.status().Summary, "200 of 200 verified")
	})
}

func TestAThousandQuietConfigsCostAFewRequestsASecond(t *testing.T) {
	if testing.Short() {
		t.Skip("it watches a thousand configs")
	}
	for _, version := range []fakenacos.Version{fakenacos.V2, fakenacos.V32} {
		inWorld(t, version, func(w *world) {
			const configs, seconds = 1000, 5
			name := func(i int) string { return fmt.Sprint("app", i) }
			w.OnChange(func(string) {})
			w.stopNode()
			for i := range configs {
				w.Put(inNacos+name(i), "[]")
				_, err := w.book.Bind(w.ctx, request(name(i)), rulebook.Binding{Location: inNacos + name(i)})
				w.must(err)
			}
			w.restartFollower()
			time.Sleep(2 * time.Second)
			before := w.nacos.Requests()
			time.Sleep(seconds * time.Second)
			if sent := w.nacos.Requests() - before; sent > 3*seconds {
				w.Errorf("%s: %d requests in %d s", version, sent, seconds)
			}
			w.Put(inNacos+name(777), listOf("a=1"))
			time.Sleep(noticed)
			w.wantHistory(name(777), "bind outside")
		})
	}
}

// Each side changes only its own rules, so whatever the order, both must end up everywhere.
func TestNoChangeOfEitherSideIsLost(t *testing.T) {
	for seed := range uint64(6) {
		inWorld(t, []fakenacos.Version{fakenacos.V2, fakenacos.V32, "apollo"}[seed%3], func(w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			w.boundShop("ours=0 theirs=0")
			last := map[string]int{"ours": 0, "theirs": 0}
			with := func(rules []rule.Rule, resource string, count int) string {
				last[resource] = count
				return regexp.MustCompile(resource+`=\d+`).ReplaceAllString(limitsOf(rules), fmt.Sprint(resource, "=", count))
			}
			for step := 1; step <= 30; step++ {
				switch random.IntN(6) {
				case 0, 1:
					current, err := w.book.Current(w.ctx, "shop", rule.Flow)
					w.must(err)
					_, err = w.book.Change(w.ctx, request("shop"), rulebook.Proposal{Base: current.Number, Rules: w.parse(listOf(with(current.Rules, "ours", step)))})
					w.must(err)
				case 2, 3:
					w.Put(w.location, listOf(with(w.parse(w.Get(w.location)), "theirs", step)))
				case 4:
					w.SetDown(random.IntN(2) == 0)
				default:
					w.restartFollower()
				}
				time.Sleep(time.Duration(1 + random.Int64N(int64(3*time.Second))))
				synctest.Wait()
			}
			w.SetDown(false)
			time.Sleep(time.Minute)
			w.wantEverywhere(fmt.Sprintf("ours=%d theirs=%d", last["ours"], last["theirs"]))
		})
	}
}
