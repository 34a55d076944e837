package fakenacos

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxFormBytes is Tomcat's limit.
const maxFormBytes = 2 << 20

type object = map[string]any

// A call is one request.
type call struct {
	*Server
	w                        http.ResponseWriter
	r                        *http.Request
	v3                       bool
	namespace, group, dataID string
	location                 string
	from                     netip.Addr
}

func (s *Server) isThree() bool { return s.config.Version == V30 || s.config.Version == V32 }

func (s *Server) locate(namespace, group, dataID string) string {
	if s.isThree() && namespace == "public" {
		namespace = ""
	}
	return "nacos://" + namespace + "/" + group + "/" + dataID
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var down bool
	s.locked(func() { s.requests++; down = s.down })
	if down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	route, inContext := strings.CutPrefix(r.URL.Path, ContextPath+"/")
	if !inContext {
		http.Error(w, "<!doctype html><title>HTTP Status 404</title>", http.StatusNotFound)
		return
	}
	if r.ContentLength > maxFormBytes || r.ParseForm() != nil {
		http.Error(w, "Required String parameter 'dataId' is not present", http.StatusBadRequest)
		return
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	c := call{Server: s, w: w, r: r, from: from.Addr(), v3: strings.HasPrefix(route, "v3/"), dataID: r.FormValue("dataId")}
	c.namespace, c.group = r.FormValue(c.spell("tenant", "namespaceId")), r.FormValue(c.spell("group", "groupName"))
	c.location = s.locate(c.namespace, c.group, c.dataID)
	route = r.Method + " " + route
	if route == "POST v1/auth/users/login" || route == "POST v3/auth/user/login" && s.isThree() {
		c.login()
		return
	}
	handler, forClients := c.handler(route)
	switch {
	case handler == nil || c.v3 && !s.isThree() || !c.v3 && s.config.Version == V32:
		c.json(http.StatusNotFound, object{"status": http.StatusNotFound, "error": "Not Found", "path": r.URL.Path})
	case !c.v3 && s.config.Version == V30 && !forClients:
		c.json(http.StatusGone, object{"status": http.StatusGone, "error": "Gone", "message": "Current API will be deprecated"})
	case !c.allowed():
		// It repeats the credentials, as a careless proxy might, so that tests see whether an error shows them.
		c.json(http.StatusForbidden, object{"message": "authorization failed! " + r.Header.Get("Authorization") + r.Header.Get("Spas-AccessKey")})
	default:
		handler()
	}
}

// handler also reports whether the route is one of the v1 routes that 3.0 still has.
func (c call) handler(route string) (_ func(), forClients bool) {
	for _, parameter := range []string{"show=all", "beta=true", "search=blur"} {
		if name, value, _ := strings.Cut(parameter, "="); !c.v3 && c.r.FormValue(name) == value {
			route += "?" + parameter
		}
	}
	switch route {
	case "GET v1/cs/configs":
		return c.get, true
	case "POST v1/cs/configs", "POST v3/admin/cs/config":
		return c.publish, true
	case "DELETE v1/cs/configs", "DELETE v3/admin/cs/config":
		return func() { c.Delete(c.location); c.result(true) }, true
	case "POST v1/cs/configs/listener":
		return c.poll, !c.config.NoPolls
	case "GET v1/cs/configs?show=all", "GET v3/admin/cs/config":
		return c.show, false
	case "GET v1/cs/configs?search=blur", "GET v3/admin/cs/config/list":
		return c.list, false
	case "GET v1/cs/configs?beta=true", "GET v3/admin/cs/config/beta":
		return c.showBeta, false
	case "DELETE v1/cs/configs?beta=true", "DELETE v3/admin/cs/config/beta":
		return func() { c.PutBeta(c.location, ""); c.wrapped(true) }, false
	case "GET v1/cs/configs/listener", "GET v3/admin/cs/config/listener":
		return c.showListeners, false
	case "GET v1/console/namespaces", "GET v3/admin/core/namespace/list":
		return c.listNamespaces, false
	}
	return nil, false
}

func (c call) spell(v1, v3 string) string {
	if c.v3 {
		return v3
	}
	return v1
}

func (c call) json(status int, body any) {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(body) // the caller may have left
}

func (c call) wrapped(data any) {
	c.json(http.StatusOK, object{"code": json.Number(c.spell("200", "0")), "message": "success", "data": data})
}

func (c call) result(data any) {
	if c.v3 {
		c.wrapped(data)
	} else {
		c.json(http.StatusOK, data)
	}
}

func (c call) fail(status, code int, text string) {
	if c.v3 {
		c.json(status, object{"code": code, "message": "error", "data": text})
	} else {
		http.Error(c.w, text, status)
	}
}

func (c call) login() {
	if password := c.r.PostFormValue("password"); c.r.FormValue("username") != c.config.Username || password != c.config.Password {
		http.Error(c.w, "unknown user! "+password, http.StatusForbidden)
		return
	}
	token := "token-" + rand.Text()
	c.locked(func() { c.tokens[token] = true })
	c.json(http.StatusOK, object{"accessToken": token, "tokenTtl": 18000})
}

func (c call) allowed() (allowed bool) {
	header := c.r.Header
	switch {
	case c.group != "" && slices.Contains(c.config.Closed, c.namespace):
		return false
	case c.config.AccessKey != "":
		signed := header.Get("Timestamp")
		if c.group != "" {
			if signed = c.group + "+" + signed; c.namespace != "" {
				signed = c.namespace + "+" + signed
			}
		}
		mac := hmac.New(sha1.New, []byte(c.config.SecretKey))
		mac.Write([]byte(signed))
		return header.Get("Spas-AccessKey") == c.config.AccessKey && header.Get("Spas-Signature") == base64.StdEncoding.EncodeToString(mac.Sum(nil))
	case c.config.Username != "":
		token, _ := strings.CutPrefix(header.Get("Authorization"), "Bearer ")
		c.locked(func() { allowed = c.tokens[cmp.Or(token, c.r.FormValue("accessToken"))] })
		return allowed
	}
	return true
}

func (c call) get() {
	content := c.Received(c.location, c.from)
	if content == "" {
		c.fail(http.StatusNotFound, 0, "config data not exist")
		return
	}
	c.w.Header().Set("Content-MD5", MD5(content))
	c.w.Header().Set("Content-Type", "text/plain;charset=UTF-8")
	fmt.Fprint(c.w, content)
}

func (c call) show() {
	if content, d := c.Get(c.location), c.Details(c.location); content != "" {
		c.result(object{"dataId": c.dataID, "content": content, "md5": MD5(content), "type": d.Type, "desc": d.Desc, "configTags": d.Tags, "appName": d.AppName})
	} else if c.v3 {
		c.fail(http.StatusNotFound, 20004, "Config not exist, please publish Config first.")
	}
}

func (c call) publish() {
	content, form := c.r.FormValue("content"), c.r.FormValue
	if strings.TrimSpace(content) == "" || c.dataID == "" || c.group == "" {
		c.fail(http.StatusBadRequest, 10000, "dataId, group or content is blank")
		return
	}
	before := func() {}
	c.locked(func() {
		if c.beforePublish != nil {
			before, c.beforePublish = c.beforePublish, nil
		}
	})
	before()
	stored := c.change(c.location, func() bool {
		old, exists := c.configs[c.location]
		switch ips, cas := c.r.Header.Get("betaIps"), c.r.Header.Get("casMd5"); {
		case ips != "" && c.config.Version == V1 && c.betas[c.location].ips != nil:
			c.betas[c.location] = beta{content, c.betas[c.location].ips}
		case ips != "":
			c.betas[c.location] = beta{content, strings.Split(ips, ",")}
		case exists && cas != "" && cas != MD5(old.content) && c.config.Version != V1:
			return false
		default:
			c.configs[c.location] = config{content, Details{cmp.Or(form("type"), "text"), form("desc"), form(c.spell("config_tags", "configTags")), form("appName")}}
		}
		c.publishes++
		return true
	})
	if stored {
		c.result(true)
	} else {
		c.fail(http.StatusInternalServerError, 20005, "Cas publish fail, server md5 may have changed.")
	}
}

func (c call) showBeta() {
	content, ips := c.Beta(c.location)
	switch list := strings.Join(ips, ","); {
	case content == "" && c.v3:
		c.fail(http.StatusNotFound, 20004, "Config is not in beta.")
	case content == "":
		c.wrapped(nil)
	case c.v3:
		c.wrapped(object{"content": content, "grayName": "beta", "grayRule": fmt.Sprintf(`{"type":"beta","version":"1.0.0","expr":%q,"priority":2147483647}`, list)})
	default:
		c.wrapped(object{"content": content, "betaIps": list})
	}
}

func (c call) showListeners() {
	listeners := map[netip.Addr]string{}
	c.locked(func() { maps.Copy(listeners, c.listeners[c.location]) })
	c.result(object{c.spell("lisentersGroupkeyStatus", "listenersStatus"): listeners})
}

// poll answers with the configs that differ. If there are none, it waits as a listener, unless it is asked not to.
func (c call) poll() {
	millis, _ := strconv.Atoi(c.r.Header.Get("Long-Pulling-Timeout"))
	waits := millis > 0 && c.r.Header.Get("Long-Pulling-Timeout-No-Hangup") != "true"
	for timeout := time.After(time.Duration(millis-500) * time.Millisecond); ; {
		var differing strings.Builder
		var changed chan struct{}
		c.locked(func() {
			changed = c.changed
			for line := range strings.SplitSeq(strings.TrimSuffix(c.r.FormValue("Listening-Configs"), "\x01"), "\x01") {
				fields := append(strings.Split(line, "\x02"), "", "", "")
				location, held := c.locate(fields[3], fields[1], fields[0]), fields[2]
				if content := c.received(location, c.from); content == "" && held != "" || content != "" && held != MD5(content) {
					differing.WriteString(strings.TrimSuffix(fields[0]+"\x02"+fields[1]+"\x02"+fields[3], "\x02") + "\x01")
				} else if waits {
					c.addListener(location, c.from, held)
				}
			}
		})
		if differing.Len() > 0 {
			fmt.Fprintln(c.w, url.QueryEscape(differing.String()))
		}
		if differing.Len() > 0 || !waits {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			return
		case <-c.r.Context().Done():
			return
		}
	}
}

func (c call) list() {
	number, _ := strconv.Atoi(c.r.FormValue("pageNo"))
	size, _ := strconv.Atoi(c.r.FormValue("pageSize"))
	if number < 1 || size < 1 {
		c.fail(http.StatusBadRequest, 10000, "pageNo and pageSize should be positive")
		return
	}
	pattern, total, items := c.locate(c.namespace, cmp.Or(c.group, "*"), cmp.Or(c.dataID, "*")), 0, []object{}
	c.locked(func() {
		for _, location := range slices.Sorted(maps.Keys(c.configs)) {
			if matches, _ := path.Match(pattern, location); !matches {
				continue
			}
			if total++; (total-1)/size+1 != number {
				continue
			}
			parts, content := strings.Split(location, "/"), c.configs[location].content
			item := object{"dataId": parts[4], c.spell("group", "groupName"): parts[3], "md5": nil}
			if !c.v3 {
				item["tenant"], item["content"] = parts[2], content
			} else if item["namespaceId"] = cmp.Or(parts[2], "public"); c.config.Version == V32 {
				item["md5"] = MD5(content)
			}
			items = append(items, item)
		}
	})
	c.result(object{"totalCount": total, "pageNumber": number, "pagesAvailable": (total + size - 1) / size, "pageItems": items})
}

func (c call) listNamespaces() {
	all := []object{{"namespace": c.spell("", "public"), "namespaceShowName": "public"}}
	for id, name := range c.config.Namespaces {
		all = append(all, object{"namespace": id, "namespaceShowName": name})
	}
	c.wrapped(all)
}
