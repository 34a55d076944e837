package stockapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/machines/calltree"
)

type resource struct {
	ID       *string `json:"ttId"`
	ParentID *string `json:"parentTtId"`
	Resource string  `json:"resource"`
	calltree.Figures
	PassRequests nothing `json:"passRequestQps"`
	Visible      bool    `json:"visible"`
}

// resources answers null for a machine that cannot be read.
func (s *Routes) resources(r *request) ([]resource, error) {
	address, err := r.address()
	if err != nil {
		return nil, err
	}
	target, err := s.Fleet.Machine(r.Context(), "", address)
	if err != nil {
		return nil, nil
	}
	if access.Hides(r.Context())(target.App) { // the error must not name the app
		return nil, fmt.Errorf("%w: this needs the role viewer on the machine's app", access.ErrForbidden)
	}
	read, key := calltree.Flat, strings.ToLower(r.Form.Get("searchKey"))
	if slices.Contains([]string{"", "root", "default"}, strings.ToLower(r.Form.Get("type"))) {
		read = calltree.Tree
	}
	calls, err := read(r.Context(), s.Fleet, target)
	if err != nil {
		return nil, nil
	}
	return search(calls, key), nil
}

// search marks a call as visible if it or any call below it matches. It returns the visible calls and all calls below them.
func search(calls []calltree.Call, key string) []resource {
	visible, leadsToMatch := make([]bool, len(calls)), map[string]bool{}
	for i, call := range slices.Backward(calls) {
		visible[i] = strings.Contains(strings.ToLower(call.Resource), key) || call.ID != "" && leadsToMatch[call.ID]
		if visible[i] {
			leadsToMatch[call.ParentID] = true
		}
	}
	found, kept := []resource{}, map[string]bool{}
	for i, call := range calls {
		if !visible[i] && !kept[call.ParentID] {
			continue
		}
		row := resource{Resource: call.Resource, Figures: call.Figures, Visible: visible[i]}
		if call.ID != "" {
			row.ID, row.ParentID, kept[call.ID] = &call.ID, &call.ParentID, true
		}
		found = append(found, row)
	}
	return found
}
