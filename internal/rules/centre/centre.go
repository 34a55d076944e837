// Package centre keeps the wanted rules and their configs in a config centre, such as Nacos, in step, in both
// directions. Muster's versions are written there, and people's edits there become versions. docs/config-centres.md describes it.
package centre

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
)

// askTimeout bounds the delay that a centre which does not answer adds to a user's request.
const askTimeout = 3 * time.Second

// Config is what a Service needs. The centres are among the book's sources.
type Config struct {
	Book    rulebook.Book
	Fleet   *publish.Fleet
	Network *peer.Network
	Node    string
	Log     *zap.Logger
}

// A Service does all that concerns config centres on one node. It is safe for concurrent use.
type Service struct {
	Config
	askProblems peer.Method[string, problemReport]

	mu sync.Mutex
	// problems says why a config is not as wanted. A node has an entry for each centre that it is elected to follow.
	problems  map[string]map[listName]string // by server
	listeners map[string]sample              // by location
}

// A listName is one kind of one app's rules.
type listName struct {
	app  string
	kind rule.Kind
}

// A problemReport has one app's problems, for each server that a node follows. It travels between nodes.
type problemReport = map[string]map[rule.Kind]string

// New returns a service, and makes this node answer for the problems that it knows.
func New(config Config) *Service {
	s := &Service{Config: config, problems: map[string]map[listName]string{}, listeners: map[string]sample{}}
	s.askProblems = peer.Define(config.Network, "centre-problems", func(_ context.Context, app string) (problemReport, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		report := problemReport{}
		for server, problems := range s.problems {
			report[server] = map[rule.Kind]string{}
			for _, kind := range rule.Kinds() {
				report[server][kind] = problems[listName{app, kind}]
			}
		}
		return report, nil
	})
	return s
}

// A config is one document in a centre, read as one kind of rules.
type config struct {
	datasource.Centre
	location string
	kind     rule.Kind
}

func (s *Service) configAt(location string, kind rule.Kind) (config, error) {
	source, err := s.Book.Sources.For(location)
	centre, is := source.(datasource.Centre)
	if err != nil || !is {
		return config{}, rulebook.Refusal(fmt.Sprintf("%.200q is in no config centre: write nacos://NAMESPACE/GROUP/DATAID or apollo://ENV/APPID/CLUSTER/NAMESPACE/KEY", location))
	}
	return config{centre, location, kind}, nil
}

func (c config) server() string { return c.Info().Server }

// A content is a config as it was read.
type content struct {
	datasource.Document
	rules []rule.Rule
	// unusable says why it has no rules that can be taken. Misread is as in rulefile.Document.
	unusable error
	misread  string
}

var errMissing = errors.New("does not exist")

// read fails only if the centre does not answer.
func (c config) read(ctx context.Context) (content, error) {
	document, err := c.Read(ctx, c.location)
	if err != nil {
		return content{}, err
	}
	return c.parse(document), nil
}

func (c config) parse(document datasource.Document) content {
	if document.Revision == "" {
		return content{unusable: fmt.Errorf("%s %w", c.location, errMissing)}
	}
	parsed, err := rulefile.ReadDocument(c.kind, document.Content)
	if err != nil {
		err = fmt.Errorf("%s cannot be read as %s rules (%.300s)", c.location, c.kind, err.Error())
	}
	return content{document, parsed.Rules, err, parsed.Misread}
}

// problem words the state of a bound config that has no usable rules.
func (c content) problem() string {
	effect := "Running services keep their rules, and one that starts gets none"
	if errors.Is(c.unusable, errMissing) {
		effect = "It was deleted, and its services have dropped their rules"
	}
	return fmt.Sprintf("%v. %s. Mend it there, or overwrite it with muster rules republish", c.unusable, effect)
}
