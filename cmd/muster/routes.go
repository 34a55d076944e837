package main

import "github.com/muster-metrics/muster/internal/sentinel"

type routeFlags struct {
	RewriteAddress []string `group:"Moving in" placeholder:"[APP@]FROM=TO" help:"Dial machines that announce FROM at TO, as in 172.17.0.2:8719=10.0.0.5:18719 or 172.17.0.0/16=source. The first match holds."`
	PathPrefix     []string `group:"Moving in" placeholder:"APP=/PATH" help:"Path under which a proxy or a Go service has an app's commands. The spring-mvc transport answers under no context path."`
}

func (f routeFlags) routes() (sentinel.Routes, error) {
	return sentinel.ParseRoutes(trimList(f.RewriteAddress), trimList(f.PathPrefix))
}
