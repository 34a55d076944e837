package stockapi

import (
	"errors"
	"net/http"

	"github.com/muster-metrics/muster/internal/access"
)

type user struct {
	ID        string `json:"id"`
	LoginName string `json:"loginName"`
	NickName  string `json:"nickName"`
	SuperUser bool   `json:"superUser"`
}

func userOf(caller access.Caller) user {
	return user{caller.Name, caller.Name, caller.Name, caller.Grants.Allow(access.Admin, "")}
}

func (s *Routes) loginRoutes() []Route {
	return []Route{
		open("POST /auth/login", handle(s.logIn)),
		open("POST /auth/logout", handle(s.logOut)),
		read("/auth/check", handle(func(r *request) (user, error) { return userOf(access.CallerOf(r.Context())), nil })),
	}
}

func (s *Routes) logIn(r *request) (user, error) {
	caller, cookie, err := s.Gate.LogIn(r.Context(), r.Request, r.Form.Get("username"), r.Form.Get("password"))
	if errors.Is(err, access.ErrNoLogin) {
		return user{}, withStatus(http.StatusOK, err)
	} else if err == nil {
		r.header.Add("Set-Cookie", cookie.String())
	}
	return userOf(caller), err
}

func (s *Routes) logOut(r *request) (nothing, error) {
	cookie, err := s.Gate.LogOut(r.Context(), r.Request)
	if err == nil {
		r.header.Add("Set-Cookie", cookie.String())
	}
	return nil, err
}
