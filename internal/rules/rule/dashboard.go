package rule

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"reflect"
)

// intervalUnits has the length in seconds of each of the stock dashboard's units for a gateway rule's interval.
var intervalUnits = [...]int64{1, 60, 3600, 86400}

func (k Kind) nested() bool { return k == Authority || k == Param }

// fromDashboard converts a rule from the stock dashboard's shape to the client's. One in the client's shape stays as it is.
func fromDashboard(kind Kind, r Rule) (Rule, *Mistake) {
	if r == nil {
		return nil, require(false, "", "it must be an object")
	}
	own := maps.Clone(r)
	if inner := (Rule{}); kind.nested() && json.Unmarshal(r["rule"], &inner) == nil && inner != nil {
		own = inner
		if own.ID() == 0 {
			own = own.WithID(r.ID())
		}
	}
	for _, name := range [...]string{"app", "ip", "port", "gmtCreate", "gmtModified"} {
		delete(own, name)
	}
	if kind == Degrade { // before 1.8 a client reports the breaker's state with its rule
		delete(own, "passCount")
		delete(own, "cut")
	}
	if kind != Gateway || own["interval"] == nil {
		return own, nil
	}
	if string(own["interval"]) == "null" && own["intervalSec"] != nil {
		return own, nil
	}
	type interval struct {
		Length int32 `json:"interval"`
		Unit   int32 `json:"intervalUnit"`
	}
	given, mistake := normalizeObject(Rule{"interval": own["interval"], "intervalUnit": orNull(own["intervalUnit"])}, reflect.TypeFor[interval](), "")
	var i interval
	if mistake == nil {
		_ = json.Unmarshal(marshal(given), &i) // normalizeObject has checked the types
		mistake = oneOf("intervalUnit", i.Unit, "seconds", "minutes", "hours", "days")
	}
	if mistake != nil {
		return nil, mistake
	}
	seconds := marshal(int64(i.Length) * intervalUnits[i.Unit])
	if stated := orNull(own["intervalSec"]); string(stated) != "null" && !sameValue(bytes.Trim(stated, `"`), seconds) {
		return nil, require(false, "intervalSec", "a service reads this, but interval and intervalUnit make %s seconds: remove the one that is wrong", seconds)
	}
	delete(own, "interval")
	delete(own, "intervalUnit")
	own["intervalSec"] = seconds
	return own, nil
}

// checkOuter is for the entity of a patched dashboard, which repeats the fields of its nested rule outside it.
// A service reads only the outer ones, so they must make the same rule.
func checkOuter(kind Kind, entity, nested Rule) *Mistake {
	if !kind.nested() || string(orNull(entity["rule"])) == "null" || string(orNull(entity["resource"])) == "null" {
		return nil
	}
	outer := maps.Clone(entity)
	delete(outer, "rule")
	outer, mistake := readOne(kind, outer)
	if mistake != nil {
		return mistake
	}
	name := actsApartBy(kind, outer, nested)
	return require(name == "", name, `it is %.64s inside "rule", but a service reads only the outer fields, and gets %.64s: make both the same, or keep only one set`,
		orNull(nested[name]), orNull(outer[name]))
}

func orNull(value json.RawMessage) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	return value
}

// A Place is where the stock dashboard says that a rule is. IP and Port may be absent.
type Place struct {
	App  string `json:"app"`
	IP   string `json:"ip,omitempty"`
	Port uint16 `json:"port,omitempty"`
}

// ToDashboard returns a rule in the stock dashboard's shape, under the given id.
func ToDashboard(kind Kind, r Rule, id int64, place Place) Rule {
	entity := maps.Clone(r)
	switch {
	case kind.nested():
		entity = Rule{"rule": marshal(r.WithID(0))}
	case kind == Gateway:
		seconds := view(kind, r).(*gatewayFields).IntervalSec
		delete(entity, "intervalSec")
		for unit, length := range intervalUnits {
			if seconds%length == 0 && seconds/length <= math.MaxInt32 {
				entity["interval"], entity["intervalUnit"] = marshal(seconds/length), marshal(unit)
			}
		}
	}
	_ = json.Unmarshal(marshal(place), &entity) // adds to what is there
	return entity.WithID(id)
}

// Amend returns r with the given fields replaced. Those and the result have the stock dashboard's shape. All
// other fields are kept, even ones that the dashboard does not know.
func Amend(kind Kind, r, given Rule) Rule {
	amended := ToDashboard(kind, r, 0, Place{})
	if inner := (Rule{}); kind.nested() {
		amended = maps.Clone(r)
		if json.Unmarshal(given["rule"], &inner) == nil {
			given = inner
		}
	}
	if kind == Gateway { // leaving it out is the dashboard's way to remove it
		delete(amended, "paramItem")
	}
	for name, value := range given {
		if string(value) != "null" {
			amended[name] = value
		}
	}
	return amended
}

// WithFlowID gives a rule in cluster mode a flowId if it has none, as the stock dashboard does. It uses the
// flowId of the earlier rule, which may be nil, or else id.
func WithFlowID(kind Kind, r, earlier Rule, id int64) Rule {
	fields, can := view(kind, r).(interface{ flowID() int64 })
	var config Rule
	if !can || fields.flowID() != 0 || string(r["clusterMode"]) != "true" || json.Unmarshal(r["clusterConfig"], &config) != nil {
		return r
	}
	config["flowId"] = marshal(cmp.Or(view(kind, earlier).(interface{ flowID() int64 }).flowID(), id))
	r = maps.Clone(r)
	r["clusterConfig"] = marshal(config)
	return r
}
