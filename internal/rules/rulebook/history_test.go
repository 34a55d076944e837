package rulebook

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/store"
)

// noDocuments is a store to which no audit entry has moved yet.
type noDocuments struct{ store.Documents }

func (noDocuments) List(context.Context, store.Collection, store.DocumentFilter) ([]store.Document, error) {
	return nil, nil
}

func (noDocuments) Get(_ context.Context, _ store.Collection, ids []string) ([]store.Document, error) {
	return make([]store.Document, len(ids)), nil
}

func TestVersionsOfAnOlderReleaseHaveATrueHistory(t *testing.T) {
	const (
		nine, one = `"rules":[{"id":1,"resource":"a","count":9}]`, `"rules":[{"id":1,"resource":"a","count":1}]`
		temporary = `,"reverts":[{"id":1,"at":"2000-01-01T01:00:00Z","to":{"id":1,"resource":"a","count":1}}]`
	)
	stored := []string{
		`"action":"change",` + one,
		`"action":"change",` + nine + temporary + `,"canary":{"percent":25,"machines":["m1"],"others":{` + one + `}}`,
		`"action":"promote",` + nine + temporary,
		`"action":"republish",` + nine + temporary,
		`"action":"expire",` + one,
	}
	const want = "6 expire [a] 00:00 0%; 5 republish [] 00:00 0%; 4 promote [a] 01:00 0%; 3 change [a] 01:00 25%; 2 change [a] 00:00 0%; 1 adopt [] 00:00 0%"
	for _, place := range []string{"coordinator", "audit log"} {
		withSite(t, place, func(s *site) {
			book := Book{Coordinator: s.tree, Audit: audit.Log{Coordinator: s.tree, Documents: noDocuments{}}}
			session, err := s.tree.Session(s.Context())
			s.must(err)
			before := json.RawMessage(`{"version":1,"action":"adopt","rules":[]}`)
			for i, members := range stored {
				time.Sleep(time.Second)
				number := int64(i + 2)
				after := json.RawMessage(fmt.Sprintf(`{"version":%d,%s}`, number, members))
				data, err := packed.Marshal(after)
				s.must(err)
				record, err := audit.Op(audit.Entry{App: flow.App, Subject: "flow", Version: number}, before, after)
				s.must(err)
				ops := []cluster.Op{record, cluster.Update(appKey(flow.App), fmt.Appendf(nil, `{"kinds":{"flow":{"version":%d,"adopted":true}}}`, number), cluster.AnyVersion)}
				if place == "coordinator" || i == len(stored)-1 {
					ops = append(ops, cluster.Create(versionKey(flow.App, flow.Kind, number), data))
				}
				s.must(session.Commit(s.Context(), ops...))
				before = after
			}
			stamps, err := book.History(s.Context(), flow.App, flow.Kind, 0, 10)
			s.must(err)
			var got []string
			for _, v := range stamps {
				got = append(got, fmt.Sprintf("%d %s %v %s %d%%", v.Number, v.Action, v.Summary.Subjects, v.Summary.Until.Format("15:04"), v.Summary.CanaryPercent))
			}
			if strings.Join(got, "; ") != want {
				s.Errorf("got %q", got)
			}
		})
	}
}
