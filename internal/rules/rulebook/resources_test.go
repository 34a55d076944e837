package rulebook

import (
	"slices"
	"testing"
)

func TestResourcesAreThoseOfTheWantedRules(t *testing.T) {
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		s.limit(book, 1, 0)
		for app, want := range map[string][]string{flow.App: {"a"}, "never adopted": nil} {
			if got, err := book.Resources(s.Context(), app); err != nil || !slices.Equal(got, want) {
				s.Errorf("%s has %q (%v)", app, got, err)
			}
		}
	})
}
