package rules

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/alibaba/sentinel-golang/core/hotspot"
)

type parameterRule struct {
	subject
	Grade             int32           `json:"grade"`
	ParamIdx          *int32          `json:"paramIdx"`
	Count             float64         `json:"count"`
	DurationInSec     int64           `json:"durationInSec"`
	ControlBehavior   int32           `json:"controlBehavior"`
	BurstCount        int64           `json:"burstCount"`
	MaxQueueingTimeMs int64           `json:"maxQueueingTimeMs"`
	Items             []parameterItem `json:"paramFlowItemList"`
	ClusterMode       bool            `json:"clusterMode"`
}

// A parameterItem gives one value of the parameter its own limit.
type parameterItem struct {
	Object    *string `json:"object"`
	ClassType string  `json:"classType"`
	Count     *int64  `json:"count"`
}

func setParameter(data []byte) error {
	return setEach(data, parameterRule{Grade: gradeQPS, DurationInSec: 1}, parameterRule.toGo, hotspot.LoadRules)
}

func (r parameterRule) toGo() (*hotspot.Rule, error) {
	if r.ParamIdx == nil {
		return nil, errors.New("paramIdx is missing")
	}
	rule := &hotspot.Rule{
		ID: r.id(), Resource: r.Resource, MetricType: hotspot.MetricType(r.Grade), ParamIndex: int(*r.ParamIdx), Threshold: int64(r.Count),
		DurationInSec: r.DurationInSec, BurstCount: r.BurstCount, MaxQueueingTimeMs: r.MaxQueueingTimeMs, SpecificItems: map[any]int64{},
	}
	if r.ControlBehavior == queue {
		rule.ControlBehavior = hotspot.Throttling
	}
	for i, item := range r.Items {
		value, err := item.value()
		if err != nil {
			return nil, fmt.Errorf("paramFlowItemList, item %d: %w", i+1, err)
		}
		rule.SpecificItems[value] = *item.Count
	}
	return rule, cmp.Or(
		r.check(), refuseIf(r.ClusterMode, "%w", errClusterMode),
		refuseIf(r.ControlBehavior != 0 && r.ControlBehavior != queue, "controlBehavior %d is neither 0 nor 2", r.ControlBehavior),
		checkWholeNumber("grade", r.Grade, gradeConcurrency, gradeQPS),
		checkWholeNumber("count", r.Count, 0, math.MaxInt32),
		checkWholeNumber("durationInSec", r.DurationInSec, 0, math.MaxInt32),
		checkWholeNumber("burstCount", r.BurstCount, 0, math.MaxInt32),
		checkWholeNumber("maxQueueingTimeMs", r.MaxQueueingTimeMs, 0, math.MaxInt32),
		hotspot.IsValidRule(rule),
	)
}

// value returns what the service's argument must equal, in value and in type.
func (item parameterItem) value() (any, error) {
	if item.Object == nil || item.Count == nil || *item.Count < 0 {
		return nil, errors.New("it needs an object, and a count of 0 or more")
	}
	switch text := *item.Object; item.ClassType {
	case "int", "java.lang.Integer":
		return parseInteger[int](text, 0)
	case "long", "java.lang.Long":
		return parseInteger[int64](text, 64)
	case "short", "java.lang.Short":
		return parseInteger[int16](text, 16)
	case "byte", "java.lang.Byte":
		return parseInteger[int8](text, 8)
	case "double", "java.lang.Double":
		return parseFloat[float64](text, 64)
	case "float", "java.lang.Float":
		return parseFloat[float32](text, 32)
	case "boolean", "java.lang.Boolean":
		return strings.EqualFold(text, "true"), nil
	case "char":
		return nil, errors.New("classType char: Go has no such type")
	default:
		return text, nil
	}
}

func parseInteger[N int | int8 | int16 | int64](text string, bits int) (N, error) {
	number, err := strconv.ParseInt(text, 10, bits)
	return N(number), refuseIf(err != nil, "object %.100q does not fit its classType", text)
}

func parseFloat[N float32 | float64](text string, bits int) (N, error) {
	number, err := strconv.ParseFloat(text, bits)
	return N(number), refuseIf(err != nil || math.IsNaN(number), "object %.100q does not fit its classType", text)
}

var classTypes = map[string]string{
	"int": "int", "int64": "long", "int16": "short", "int8": "byte",
	"float64": "double", "float32": "float", "bool": "boolean", "string": "java.lang.String",
}

func getParameter() ([]byte, error) {
	var list listing[parameterRule]
	for _, rule := range hotspot.GetRules() {
		list.add(fromHotspot(rule))
	}
	return list.json()
}

func fromHotspot(rule hotspot.Rule) (parameterRule, error) {
	r := parameterRule{
		subject: newSubject(rule.ID, rule.Resource), Grade: int32(rule.MetricType), ParamIdx: new(int32(rule.ParamIndex)), Count: float64(rule.Threshold),
		DurationInSec: rule.DurationInSec, BurstCount: rule.BurstCount, MaxQueueingTimeMs: rule.MaxQueueingTimeMs, Items: []parameterItem{},
	}
	if rule.ControlBehavior == hotspot.Throttling {
		r.ControlBehavior = queue
	}
	for value, count := range rule.SpecificItems {
		class, known := classTypes[fmt.Sprintf("%T", value)]
		if !known {
			return r, fmt.Errorf("a specific item of type %T", value)
		}
		r.Items = append(r.Items, parameterItem{new(fmt.Sprint(value)), class, &count})
	}
	slices.SortFunc(r.Items, func(a, b parameterItem) int {
		return cmp.Or(strings.Compare(*a.Object, *b.Object), strings.Compare(a.ClassType, b.ClassType))
	})
	return r, cmp.Or(
		refuseIf(rule.ParamKey != "", "paramKey %.100q", rule.ParamKey),
		refuseIf(rule.ParamsMaxCapacity != 0, "paramsMaxCapacity %d", rule.ParamsMaxCapacity),
		refuseIf(rule.ControlBehavior > hotspot.Throttling, "controlBehavior %d", rule.ControlBehavior),
	)
}
