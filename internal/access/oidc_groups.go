package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/oauth2"
)

// A GroupsSource is where the provider listed a person's groups.
type GroupsSource string

// The sources. Providers leave the claim out for someone who is in no group.
const (
	FromIDToken  GroupsSource = "id_token"
	FromUserInfo GroupsSource = "userinfo"
	FromNowhere  GroupsSource = "nowhere"
)

// groups reads a person's groups from the ID token, or else from UserInfo. It fails if the list may be incomplete.
func (o *OIDC) groups(ctx context.Context, idToken claims, tokens *oauth2.Token, subject string) ([]string, GroupsSource, error) {
	if groups, listed, err := idToken.groups(o.GroupsClaim); listed || err != nil {
		return groups, FromIDToken, err
	}
	var userInfo claims
	answer, err := o.provider.Load().UserInfo(withClient(ctx), oauth2.StaticTokenSource(tokens))
	if err == nil && answer.Subject != subject {
		err = errors.New("it answers about someone else")
	}
	if err == nil {
		err = answer.Claims(&userInfo)
	}
	if err != nil {
		return nil, "", fmt.Errorf("the ID token lacks the claim %q, and asking the provider's UserInfo failed: %.300w", o.GroupsClaim, err)
	}
	if groups, listed, err := userInfo.groups(o.GroupsClaim); listed || err != nil {
		return groups, FromUserInfo, err
	}
	return nil, FromNowhere, nil
}

// groups fails if the claim is unreadable, or if the provider says that it has left it out.
func (c claims) groups(name string) (groups []string, listed bool, err error) {
	if value := c[name]; value != nil && string(value) != "null" {
		if json.Unmarshal(value, new(string)) != nil && json.Unmarshal(value, new([]string)) != nil {
			return nil, false, fmt.Errorf("the claim %q is neither a text nor a list of them: check --oidc-groups-claim", name)
		}
		return c.texts(name), true, nil
	}
	var elsewhere claims
	_ = json.Unmarshal(c["_claim_names"], &elsewhere) // most tokens have none
	if elsewhere[name] != nil || name == "groups" && string(c["hasgroups"]) == "true" {
		return nil, false, fmt.Errorf("the provider has left the claim %q out, as Entra ID does past 200 groups: "+
			"have it send only the groups that are assigned to the application, or use app roles with --oidc-groups-claim roles", name)
	}
	return nil, false, nil
}
