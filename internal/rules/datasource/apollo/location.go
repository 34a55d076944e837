package apollo

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Scheme starts every location.
const Scheme = "apollo"

// fileKey is the only key in a namespace that has the format of a file, such as rules.json.
const fileKey = "content"

// validName is safe as a segment of a URL's path.
var validName = regexp.MustCompile(`^[\w-][\w.:-]{0,127}$`)

// Location returns the one spelling of a key's location. An empty cluster is "default", and an empty namespace is "application".
func Location(env, appID, cluster, namespaceName, keyName string) string {
	env = strings.ToUpper(env)
	env = cmp.Or(map[string]string{"PROD": "PRO", "FWS": "FAT"}[env], env) // Apollo takes these as the same
	return key{namespace{env, appID, cmp.Or(cluster, "default"), cmp.Or(strings.TrimSuffix(namespaceName, ".properties"), "application")}, keyName}.String()
}

// A namespace is what Apollo releases as one. A gray branch is a namespace in a cluster of its own.
type namespace struct{ env, app, cluster, name string }

func (n namespace) String() string { return n.env + "/" + n.app + "/" + n.cluster + "/" + n.name }

func (n namespace) path() string {
	return "/envs/" + n.env + "/apps/" + n.app + "/clusters/" + n.cluster + "/namespaces/" + n.name
}

type key struct {
	in   namespace
	name string
}

func (k key) String() string { return Scheme + "://" + k.in.String() + "/" + k.name }

func parse(location string) (key, error) {
	rest, ours := strings.CutPrefix(location, Scheme+"://")
	parts := strings.SplitN(rest, "/", 5)
	if !ours || len(parts) != 5 {
		return key{}, fmt.Errorf("%.200q is not like apollo://ENV/APPID/CLUSTER/NAMESPACE/KEY", location)
	}
	if spelling := Location(parts[0], parts[1], parts[2], parts[3], parts[4]); spelling != location {
		return key{}, fmt.Errorf("write %.200q as %.200q", location, spelling)
	}
	for i, what := range []string{"environment", "appId", "cluster", "namespace", "key"} {
		if !validName.MatchString(parts[i]) {
			return key{}, fmt.Errorf(`%.200q is not an Apollo %s that Muster can use: it must have 1 to 128 ASCII letters, digits and "_-.:", and start with neither "." nor ":"`, parts[i], what)
		}
	}
	k := key{namespace{parts[0], parts[1], parts[2], parts[3]}, parts[4]}
	if slices.Contains([]string{".json", ".yaml", ".yml", ".xml", ".txt"}, path.Ext(k.in.name)) && k.name != fileKey {
		return key{}, fmt.Errorf("the Apollo namespace %q is a file, whose only key is %q", k.in.name, fileKey)
	}
	return k, nil
}
