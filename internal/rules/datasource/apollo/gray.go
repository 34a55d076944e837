package apollo

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/datasource"
)

// A branch is a namespace's gray release. A namespace has at most one, with one list of addresses for all its keys.
type branch struct {
	// The items are the keys that the branch overrides. Its release has the main release's other keys too.
	state
	namespace namespace
	path      string
	createdBy string
	rules     grayRules
}

type grayRules struct {
	Items []grayRule `json:"ruleItems"`
}

type grayRule struct {
	AppID  string   `json:"clientAppId"`
	IPs    []string `json:"clientIpList"`
	Labels []string `json:"clientLabelList"`
}

// branch returns nil if the namespace has none. With the method POST it creates one.
func (s *Source) branch(ctx context.Context, method string, n namespace) (_ *branch, err error) {
	var found struct{ ClusterName, DataChangeCreatedBy string }
	if err := s.call(ctx, method, n.path()+"/branches", s.operator(), nil, &found); err != nil || found.ClusterName == "" && method == http.MethodGet {
		return nil, err
	}
	if !validName.MatchString(found.ClusterName) {
		return nil, fmt.Errorf("the gray branch of %s has no name that Muster can use", n)
	}
	b := &branch{namespace: namespace{n.env, n.app, found.ClusterName, n.name}, path: n.path() + "/branches/" + found.ClusterName, createdBy: found.DataChangeCreatedBy}
	if b.state, err = s.state(ctx, b.namespace); err != nil {
		return nil, err
	}
	return b, s.get(ctx, b.path+"/rules", &b.rules)
}

// ips returns the branch's addresses, sorted. It fails if the branch also reaches services in another way.
func (b *branch) ips() (ips []netip.Addr, _ error) {
	for _, rule := range b.rules.Items {
		if len(rule.Labels) > 0 {
			return nil, fmt.Errorf("the gray release in Apollo is for the label %.100q, and not only for addresses: end it there", rule.Labels[0])
		}
		for _, text := range rule.IPs {
			ip, err := netip.ParseAddr(text)
			if err != nil {
				return nil, fmt.Errorf("the gray release in Apollo is for %.100q, which is not an IP address: end it there", text)
			}
			ips = append(ips, ip.Unmap())
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips), nil
}

// overrides reports whether the branch has a value of its own for the key. A value stays in the branch's release
// after its item is deleted, until the next release.
func (s *Source) overrides(ctx context.Context, b *branch, k key) (bool, error) {
	if _, has := b.items[k.name]; has || b.released == nil {
		return has, nil
	}
	main, err := s.latest(ctx, k.in)
	return main.document(k.name).Revision != b.released.document(k.name).Revision, err
}

// checkOurs returns ErrDrafts if someone else has opened the branch, or has a key in it.
func (s *Source) checkOurs(b *branch, n namespace) error {
	var others []string
	for _, i := range b.items {
		if !b.ours(i) {
			others = append(others, i.describe())
		}
	}
	if b.createdBy != s.config.Operator {
		others = append(others, fmt.Sprintf("opened by %.64q", b.createdBy))
	}
	return draftsError("the gray branch of "+n.String(), others, "merge or abandon that gray release in Apollo")
}

// ReadBeta implements datasource.Centre.
func (s *Source) ReadBeta(ctx context.Context, location string) (datasource.Beta, error) {
	k, err := s.locate(location)
	if err != nil {
		return datasource.Beta{}, err
	}
	b, err := s.branch(ctx, http.MethodGet, k.in)
	if err != nil || b == nil {
		return datasource.Beta{}, err
	}
	value, released := b.released[k.name]
	if overrides, err := s.overrides(ctx, b, k); err != nil || !overrides || !released {
		return datasource.Beta{}, err
	}
	ips, err := b.ips()
	if err != nil || len(ips) == 0 {
		return datasource.Beta{}, err
	}
	return datasource.Beta{Content: []byte(value), IPs: ips}, nil
}

// WriteBeta implements datasource.Centre. The betas of all keys in a namespace must have the same addresses. It
// neither changes nor ends someone else's gray release, and gives ErrDrafts for that.
func (s *Source) WriteBeta(ctx context.Context, location string, beta datasource.Beta) error {
	k, err := s.locate(location)
	if err != nil {
		return err
	}
	if err := checkSize(beta.Content); err != nil {
		return err
	}
	if err := s.writing.Lock(ctx); err != nil {
		return err
	}
	defer s.writing.Unlock()
	b, err := s.branch(ctx, http.MethodGet, k.in)
	if err == nil && b == nil && len(beta.IPs) > 0 {
		b, err = s.branch(ctx, http.MethodPost, k.in)
	}
	switch {
	case err != nil || b == nil:
		return err
	case len(beta.IPs) == 0:
		return s.endBeta(ctx, b, k)
	}
	return s.startBeta(ctx, b, k, beta)
}

func (b *branch) keysBesides(k key) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.items)), func(name string) bool { return name == k.name })
}

func (s *Source) startBeta(ctx context.Context, b *branch, k key, beta datasource.Beta) error {
	if err := s.checkOurs(b, k.in); err != nil {
		return err
	}
	if others := b.keysBesides(k); len(others) > 0 {
		if ips, err := b.ips(); err != nil || !slices.Equal(ips, beta.IPs) {
			return fmt.Errorf("the Apollo namespace %s can have one gray release, and that has %.128q on other machines: end that canary first", k.in, others[0])
		}
	}
	rule := grayRule{AppID: k.in.app, Labels: []string{}}
	for _, ip := range beta.IPs {
		rule.IPs = append(rule.IPs, ip.String())
	}
	if err := s.call(ctx, http.MethodPut, b.path+"/rules", s.operator(), grayRules{[]grayRule{rule}}, nil); err != nil {
		return err
	}
	if err := s.set(ctx, key{b.namespace, k.name}, string(beta.Content), ""); err != nil {
		return err
	}
	return s.release(ctx, b.path, k.name)
}

func (s *Source) endBeta(ctx context.Context, b *branch, k key) error {
	overrides, err := s.overrides(ctx, b, k)
	if err != nil {
		return err
	}
	foreign := s.checkOurs(b, k.in)
	switch {
	case foreign == nil && len(b.keysBesides(k)) == 0:
		return s.remove(ctx, b.path)
	case !overrides:
		return nil
	case foreign != nil:
		return foreign
	}
	if _, has := b.items[k.name]; has {
		if err := s.remove(ctx, b.namespace.path()+"/items/"+k.name); err != nil {
			return err
		}
	}
	return s.release(ctx, b.path, k.name)
}
