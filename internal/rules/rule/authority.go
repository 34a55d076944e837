package rule

import (
	"cmp"
)

type authorityFields struct {
	resourceFields
	Strategy int32 `json:"strategy"`
}

func (a *authorityFields) identity() string { return a.Resource }
func (a *authorityFields) canonicalize()    {}

func (a *authorityFields) check() *Mistake {
	return cmp.Or(
		a.checkResource(), require(!blank(a.LimitApp), "limitApp", "it must list the origins, with commas between them"),
		oneOf("strategy", a.Strategy, "allow only these", "deny these"),
	)
}
