package safecopy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/store"
)

func TestANewInstallationStartsAtOnceAndThenWritesNothing(t *testing.T) {
	withWorld(t, func(w *world) {
		began := time.Now()
		w.start("").populate()
		if took := time.Since(began); took != 0 {
			w.t.Errorf("the first changes waited for %v", took)
		}
		w.start("")
		settle()
		commits, writes := w.commits.Load(), 0
		w.store.SetFault(func(method string, _ store.Collection) error {
			if method == "Swap" {
				writes++
			}
			return nil
		})
		time.Sleep(time.Hour)
		w.store.SetFault(nil)
		if more := w.commits.Load() - commits; more != 0 || writes != 0 {
			w.t.Errorf("an idle hour took %d commits and %d writes to the store", more, writes)
		}
	})
}

func TestWhatIsLostComesBack(t *testing.T) {
	losses := map[string]func(w *world, old snapshot){
		"wiped":    func(w *world, _ snapshot) { w.replace(nil) },
		"put back": func(w *world, old snapshot) { w.replace(old) },
	}
	for name, lose := range losses {
		for _, restarted := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, nodes restarted: %v", name, restarted), func(t *testing.T) {
				withWorld(t, func(w *world) {
					n, other := w.start(""), w.start("")
					n.populate()
					old := w.snapshot()
					n.makeLaterChanges()
					if restarted {
						settle()
						n.stop()
						other.stop()
					}
					lose(w, old)
					if restarted {
						n, other = w.start(password), w.start("")
					}
					other.wantIntact()
					n.wantIntact()
					n.edit()
				})
			})
		}
	}
}

func TestAChangeThatIsNotYetCopiedShowsAndOutlastsAWipe(t *testing.T) {
	withWorld(t, func(w *world) {
		n, other := w.start(""), w.start("")
		n.populate()
		wantUncopied := func(want bool) {
			w.t.Helper()
			settle()
			if rules, users, tokens := other.book.Uncopied("shop"), other.UsersUncopied(), other.TokensUncopied(); rules != want || users != want || tokens != want {
				w.t.Errorf("uncopied are rules: %v, users: %v, tokens: %v; want %v", rules, users, tokens, want)
			}
		}
		wantUncopied(false)
		w.cutStore()
		n.makeLaterChanges()
		wantUncopied(true)
		n.stop()
		w.replace(nil)
		fresh := w.start(password)
		other.wantClosed()
		fresh.wantClosed()
		w.store.SetFault(nil)
		wantUncopied(false)
		fresh.wantIntact()
	})
}

func TestANodeStartsWithoutTheStoreUnlessTheCoordinatorMayHaveForgotten(t *testing.T) {
	withWorld(t, func(w *world) {
		n := w.start("")
		n.populate()
		old := w.snapshot()
		n.makeLaterChanges()
		settle()
		n.stop()
		w.cutStore()
		n = w.start("")
		_, err := n.Recognise(w.ctx, w.kept)
		w.must(err)

		n.stop()
		w.incarnation = "restarted"
		w.replace(old)
		n = w.start(password)
		n.wantClosed()
		w.store.SetFault(nil)
		n.wantIntact()
	})
}

func TestARestoreThatIsInterruptedAtAnyStepIsFinishedByTheNextNode(t *testing.T) {
	for steps, finished := int64(0), false; !finished && !t.Failed(); steps++ {
		withWorld(t, func(w *world) {
			n := w.start("")
			n.populate()
			n.makeLaterChanges()
			settle()
			n.stop()
			w.replace(nil)
			w.lastCommit.Store(w.commits.Load() + steps)
			n = w.start("")
			settle()
			finished = w.commits.Load() <= w.lastCommit.Load()
			n.stop()
			w.lastCommit.Store(0)
			w.start(password).wantIntact()
		})
	}
}

func TestDeletingTheTreeKeyByKeyUnderARunningNodeRemovesNothing(t *testing.T) {
	withWorld(t, func(w *world) {
		n := w.start("")
		n.populate()
		n.makeLaterChanges()
		settle()
		for _, key := range w.snapshot().deepestFirst() {
			_ = w.direct().Commit(w.ctx, cluster.Delete(key, cluster.AnyVersion)) // the node may have filled it again
			if key == jobKey {
				_ = w.direct().Commit(w.ctx, cluster.Create(jobKey, []byte("as a worker would"))) // unless the node is quicker
			}
			settle()
		}
		n.wantIntact()
	})
}

func TestANodeOfTheLastReleaseLosesAndRevivesNothing(t *testing.T) {
	cases := map[string]func(w *world, old *node){
		"before there is a copy": func(w *world, old *node) {
			old.makeLaterChanges()
			n := w.start("")
			n.wantIntact()
			n.stop()
			w.replace(nil)
		},
		"beside a later node, while the store is down": func(w *world, old *node) {
			n := w.start("")
			settle()
			w.cutStore()
			old.makeLaterChanges()
			settle()
			_, err := n.Recognise(w.ctx, w.kept)
			w.must(err)
			w.replace(nil)
			w.store.SetFault(nil)
		},
		"with a snapshot from before the copy": func(w *world, old *node) {
			before := w.snapshot()
			old.makeLaterChanges()
			n := w.start("")
			settle()
			n.stop()
			w.replace(before)
		},
		"that revokes while no later node runs": func(w *world, old *node) {
			old.edit()
			n := w.start("")
			settle()
			n.stop()
			old.revoke()
			settle()
			w.replace(nil)
		},
		"that rebuilds a wiped tree": func(w *world, old *node) {
			old.makeLaterChanges()
			n := w.start("")
			settle()
			n.stop()
			w.replace(nil)
			w.must(w.startLastRelease(password).Bootstrap(w.ctx))
			old.adopt()
			w.must(w.direct().Commit(w.ctx, cluster.Create(jobKey, []byte("running"))))
		},
	}
	for name, play := range cases {
		t.Run(name, func(t *testing.T) {
			withWorld(t, func(w *world) {
				old := w.startLastRelease("")
				old.populate()
				play(w, old)
				settle()
				n := w.start("")
				n.wantIntact()
				n.edit()
			})
		})
	}
}

func TestATokenThatWasMadeAgainInTheSameSecondComesBack(t *testing.T) {
	withWorld(t, func(w *world) {
		n := w.start("")
		n.addToken("ci")
		w.must(n.RevokeToken(w.ctx, "ci", ""))
		secret := n.addToken("ci")
		w.replace(nil)
		_, err := n.Recognise(w.ctx, secret)
		w.must(err)
	})
}

func TestACallerWhoWasRevokedElsewhereIsNotRememberedThroughAnOutage(t *testing.T) {
	withWorld(t, func(w *world) {
		n, other := w.start(""), w.start("")
		n.populate()
		for _, secret := range []string{w.kept, w.leaked, w.login} {
			_, err := other.Recognise(w.ctx, secret)
			w.must(err)
		}
		n.makeLaterChanges()
		settle()
		w.stopCoordinator()
		for secret, want := range map[string]bool{w.kept: true, w.leaked: false, w.login: false} {
			if caller, err := other.Recognise(w.ctx, secret); (err == nil) != want {
				w.t.Errorf("%.10s is %+v (%v)", secret, caller, err)
			}
		}
	})
}

func TestAStoreThatLosesTheCopyGetsItAgain(t *testing.T) {
	withWorld(t, func(w *world) {
		n := w.start("")
		n.populate()
		n.makeLaterChanges()
		w.store.Drop("coordinator_copy")
		time.Sleep(11 * time.Minute)
		n.stop()
		w.replace(nil)
		w.start("").wantIntact()
	})
}

func TestDriftThatIsLeftStaysMarked(t *testing.T) {
	withWorld(t, func(w *world) {
		n := w.start("")
		n.populate()
		_, err := n.book.Configure(w.ctx, shopsFlow, func(s *rulebook.Settings) { s.Drift = rulebook.Leave })
		w.must(err)
		holder := rulebook.Holder{App: "shop", Kind: shopsFlow.Kind, Version: w.version, Name: "127.0.0.1:8719"}
		w.must(holder.RecordDrift(w.ctx, n.book.Audit, n.session(), "theirs", rule.Difference{}, rulebook.Left))
		w.replace(nil)
		mark, err := holder.ReadMark(w.ctx, n.session())
		if app, _ := n.book.App(w.ctx, "shop"); mark.Drift != "theirs" || app.Drift != rulebook.Leave {
			w.t.Errorf("the mark is %+v (%v), and the app %+v", mark, err, app)
		}
	})
}

func TestADeliberateRestoreKeepsTheOlderRulesUnderANewNumber(t *testing.T) {
	withWorld(t, func(w *world) {
		n := w.start("")
		n.populate()
		old := w.snapshot()
		n.makeLaterChanges()
		settle()
		n.stop()
		w.replace(old)
		if err := (safecopy.Stored{Documents: w.store}).Compare(w.ctx, w.direct()); err == nil {
			w.t.Error("an old snapshot passed for whole")
		}
		w.must(safecopy.Stored{Documents: w.store}.Discard(w.ctx, w.direct()))
		n = w.start("")
		current, err := n.book.Current(w.ctx, "shop", shopsFlow.Kind)
		if current.Number != 4 || !strings.Contains(rule.Encode(current.Rules), `"v2"`) {
			w.t.Errorf("got %+v (%v), want version 2's rules as version 4", current, err)
		}
		n.wantRevoked()
	})
}
