package rule

import (
	"cmp"
	"slices"
	"strings"
)

type authorityFields struct {
	resourceFields
	Strategy int32 `json:"strategy"`
}

func (a *authorityFields) identity() string { return a.Resource }
func (a *authorityFields) canonicalize()    {}

func (a *authorityFields) check() *Mistake {
	padded := func(origin string) bool { return strings.TrimSpace(origin) != origin }
	return cmp.Or(
		a.checkResource(), require(!blank(a.LimitApp), "limitApp", "it must list the origins, with commas between them"),
		require(!slices.ContainsFunc(strings.Split(a.LimitApp, ","), padded), "limitApp", "a client does not trim origins, so one with a space round it matches no caller"),
		oneOf("strategy", a.Strategy, "allow only these", "deny these"),
	)
}
