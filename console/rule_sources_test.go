package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
)

func TestAKindIsBoundAsItWasShownAndUnbound(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		const location, named = "nacos:///SENTINEL_GROUP/shop-flow-rules", `"nacos":{"dataId":" shop-flow-rules","group":"SENTINEL_GROUP","namespace":"public"}`
		bind := func(members string) reply {
			return s.sendJSON(http.MethodPut, "/api/v1/rules/source"+flowOfShop, "{"+members+"}")
		}
		machine, centre := s.service(1, limit("a", 1)), s.services.nacos
		bind(named).has(400, "does not exist")
		bind("").has(400, "give one of")
		bind(`"location":"/a/znode"`).has(400, "in no config centre")

		centre.Put(location, "["+limit("a", 1)+"]")
		s.get("/api/v1/rules/sources?app=shop").has(200, `"location":"`+location+`","match":"same"`)
		shown := decode[api.RuleOutcome](bind(named + `,"dryRun":true`))
		centre.Put(location, "["+limit("a", 2)+"]")
		bind(named+`,"ifRevision":"`+shown.Revision+`"`).has(409, "has changed since you saw it")
		bind(named).has(200, "1 machines hold other flow rules")
		s.get("/api/v1/rules"+flowOfShop).has(200, `"sources":{"flow":"`+location)
		s.configure(`{"znodes":{"flow":"/a/b"}}`).has(400, "a znode and a config centre")
		s.holds(time.Minute, "a=1", machine)
		s.get("/api/v1/rules/status"+flowOfShop).has(200, "nobody listens to "+location)

		s.post("push", `{"ifVersion":1}`).has(200, "until the config centre has")
		s.holds(time.Second, "a=2", machine)
		s.post("unbind", `{"ifVersion":2}`).has(200, `"action":"unbind"`)
		s.put(3, "", limit("a", 3)).has(200, `"version":4`)
		s.holds(time.Second, "a=3", machine)
		s.want("the config", centre.Get(location), "["+limit("a", 2)+"]")
		s.post("push", `{"ifVersion":4}`).has(409, "always pushed")
	})
}
