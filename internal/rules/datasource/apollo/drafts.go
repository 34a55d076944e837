package apollo

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/datasource"
)

const (
	itemsPerPage, maxPages = 500, 20
	// keptCommentRunes leaves room for our mark in a comment of 256 UTF-16 units, of which a rune may take two.
	keptCommentRunes = 115
	maxNamedDrafts   = 10
)

// An item is a key as the portal's editor shows it, released or not.
type item struct {
	Key        string `json:"key"`
	Value      string `json:"value"`
	Comment    string `json:"comment"`
	CreatedBy  string `json:"dataChangeCreatedBy"`
	ModifiedBy string `json:"dataChangeLastModifiedBy"`
}

// markOf ends the comment of each value that Muster sets. The operator's name alone would not tell our drafts from
// other people's, since a person may log in as that user too.
func markOf(value string) string { return "[muster " + revisionOf(value)[:8] + "]" }

var oldMark = regexp.MustCompile(` ?\[muster \w{8}\]`)

// A state is a namespace's latest release, and the items that its next one would have.
type state struct {
	released release
	items    map[string]item
	operator string
}

// ours reports whether Muster has set the item's value.
func (st state) ours(i item) bool {
	return i.ModifiedBy == st.operator && strings.HasSuffix(i.Comment, markOf(i.Value))
}

func (s *Source) state(ctx context.Context, n namespace) (state, error) {
	items, err := s.items(ctx, n)
	if err != nil {
		return state{}, err
	}
	released, err := s.latest(ctx, n)
	return state{released, items, s.config.Operator}, err
}

// items does not use the namespace's own route. That shows a key whose deletion is a draft as if it were unchanged.
func (s *Source) items(ctx context.Context, n namespace) (map[string]item, error) {
	items := map[string]item{}
	for number, seen := 0, 0; number < maxPages; number++ {
		var page struct {
			Total   *int
			Content []item
		}
		query := url.Values{"page": {strconv.Itoa(number)}, "size": {strconv.Itoa(itemsPerPage)}}
		if err := s.call(ctx, http.MethodGet, n.path()+"/items", query, nil, &page); err != nil {
			return nil, err
		}
		if page.Total == nil {
			return nil, fmt.Errorf("the server does not list the items of %s: %s", n, checkURL)
		}
		for _, i := range page.Content {
			if i.Key != "" { // a blank line or a comment
				items[i.Key] = i
			}
		}
		if seen += len(page.Content); seen >= *page.Total {
			return items, nil
		}
	}
	return nil, fmt.Errorf("the Apollo namespace %s has over %d items: keep the rules in one of their own", n, maxPages*itemsPerPage)
}

func (st state) isDraft(i item) bool {
	value, released := st.released[i.Key]
	return !released || value != i.Value
}

// checkDrafts returns ErrDrafts if a release would publish a change that is not Muster's.
func (st state) checkDrafts(n namespace) error {
	var drafts []string
	for _, i := range st.items {
		if st.isDraft(i) && !st.ours(i) {
			drafts = append(drafts, i.describe())
		}
	}
	for key := range st.released {
		if _, kept := st.items[key]; !kept {
			drafts = append(drafts, fmt.Sprintf("%.128q, deleted", key))
		}
	}
	return draftsError(n.String(), drafts, "release or revert them in Apollo")
}

func (i item) describe() string { return fmt.Sprintf("%.128q, changed by %.64q", i.Key, i.ModifiedBy) }

func draftsError(place string, drafts []string, advice string) error {
	if len(drafts) == 0 {
		return nil
	}
	if slices.Sort(drafts); len(drafts) > maxNamedDrafts {
		drafts = append(drafts[:maxNamedDrafts], fmt.Sprintf("and %d more", len(drafts)-maxNamedDrafts))
	}
	return fmt.Errorf("%w in %s (%s): %s", datasource.ErrDrafts, place, strings.Join(drafts, "; "), advice)
}

// CheckWrite implements datasource.Centre.
func (s *Source) CheckWrite(ctx context.Context, location string) error {
	k, err := s.locate(location)
	if err != nil {
		return err
	}
	st, err := s.state(ctx, k.in)
	if err != nil {
		return err
	}
	return st.checkDrafts(k.in)
}

// Write implements datasource.Source. Apollo has no compare-and-set. So it overwrites an edit of the same key that
// comes just before it sets the item, and releases a draft that comes just before its release.
func (s *Source) Write(ctx context.Context, location string, content []byte, revision string) error {
	k, err := s.locate(location)
	if err != nil {
		return err
	}
	if err := checkSize(content); err != nil {
		return err
	}
	if err := s.writing.Lock(ctx); err != nil {
		return err
	}
	defer s.writing.Unlock()
	defer s.found.Delete(k.in.app)
	st, err := s.state(ctx, k.in)
	switch {
	case err != nil:
		return err
	case st.released.document(k.name).Revision != revision:
		return datasource.ErrStale
	}
	if err := st.checkDrafts(k.in); err != nil {
		return err
	}
	// Our draft of another key is left from a write that failed, and may no longer be wanted.
	if err := s.withdraw(ctx, k.in, st, k.name); err != nil {
		return err
	}
	if err := s.set(ctx, k, string(content), st.items[k.name].Comment); err != nil {
		return err
	}
	return s.releaseDraft(ctx, k, string(content))
}

// releaseDraft looks for other people's drafts once more, and releases ours. If that is refused, it withdraws ours.
// What it cannot withdraw is left to the next write.
func (s *Source) releaseDraft(ctx context.Context, k key, value string) error {
	st, err := s.state(ctx, k.in)
	if err != nil {
		return err
	}
	if err = st.checkDrafts(k.in); err == nil {
		if st.items[k.name].Value != value {
			return datasource.ErrStale
		}
		if err = s.release(ctx, k.in.path(), k.name); !refused(err) {
			return err
		}
	}
	_ = s.withdraw(ctx, k.in, st, "") // the first error is the one that the user can act on
	return err
}

// withdraw sets Muster's own drafts back to the release, except that of one key.
func (s *Source) withdraw(ctx context.Context, n namespace, st state, except string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(st.items)) {
		i := st.items[name]
		if name == except || !st.ours(i) || !st.isDraft(i) {
			continue
		}
		if value, released := st.released[name]; released {
			err = s.set(ctx, key{n, name}, value, i.Comment)
		} else {
			err = s.remove(ctx, n.path()+"/items/"+url.PathEscape(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkSize(content []byte) error {
	if len(content) > maxBytes {
		return fmt.Errorf("the content takes %d bytes, and the limit for Apollo is %d", len(content), maxBytes)
	}
	return nil
}

// set makes a draft, and keeps the start of the old comment.
func (s *Source) set(ctx context.Context, k key, value, oldComment string) error {
	comment := strings.TrimSpace(fmt.Sprintf("%.*s %s", keptCommentRunes, oldMark.ReplaceAllString(oldComment, ""), markOf(value)))
	draft := item{Key: k.name, Value: value, Comment: comment, CreatedBy: s.config.Operator, ModifiedBy: s.config.Operator}
	return s.call(ctx, http.MethodPut, k.in.path()+"/items/"+url.PathEscape(k.name), url.Values{"createIfNotExists": {"true"}}, draft, nil)
}

func (s *Source) remove(ctx context.Context, path string) error {
	return s.call(ctx, http.MethodDelete, path, s.operator(), nil, nil)
}

func (s *Source) operator() url.Values { return url.Values{"operator": {s.config.Operator}} }

// release publishes the namespace or the branch at the path.
func (s *Source) release(ctx context.Context, path, key string) error {
	body := map[string]string{"releaseTitle": fmt.Sprintf("%.64s", "Muster: "+key), "releasedBy": s.config.Operator}
	err := s.call(ctx, http.MethodPost, path+"/releases", nil, body, nil)
	if refused(err) && strings.Contains(err.Error(), "published by yourself") {
		return fmt.Errorf("%w: with namespace.lock.switch on, Apollo does not let Muster both edit and release", err)
	}
	return err
}
