package expr

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/metric"
)

func subjects() []Subject {
	of := func(app, resource string, pass, block, rt int64) Subject {
		return Subject{App: app, Resource: resource, Seconds: 10, Summary: &metric.Summary{Values: metric.Values{Pass: pass, Block: block, Success: pass, TotalRT: rt * pass}}}
	}
	return []Subject{
		of("shop", "GET:/order/{id}", 90, 10, 200), of("shop", "查询订单", 5, 0, 1500), of("Cart", "GET:/order/a+b", 1, 0, 1),
		of("Cart", `a.B:c(int,"x")`+"\n", 0, 3, 0),
	}
}

func TestExpressionsSelect(t *testing.T) {
	for source, want := range map[string]string{
		``: "0123", ` `: "0123", `ORDER`: "02", `订单`: "1", `get order id`: "0", `/order/?+b`: "2", `"and"`: "", `block`: "", `.`: "3",
		`app = shop and resource ~ "GET:/order/*" and block > 0 and rt >= 200`: "0",
		`app=Cart`: "23", `app == cart`: "", `app ~ cart`: "23", `APP != shop`: "23", `resource !~ get:*`: "13", `resource ~ order`: "",
		`resource ~ *`: "0123", `resource ~ *a+b`: "2", `resource ~ a*`: "3", `resource ~ 查?订*`: "1", `resource = "GET:/order/*"`: "",
		`resource = "a.B:c(int,\"x\")` + "\n\"": "3", `'(int,"x")'`: "3", `resource＝“查询订单”　OR（pass＜1）`: "13",
		`app in (shop, "none")`: "01", `app NOT IN (shop)`: "23", `pass in (1, 5)`: "12", `pass != 5`: "023",
		`pass < 5 or pass > 5 and block = 0`: "23", `(pass <= 1 or pass > 5) and block > 0`: "03", `not block > 0 and not not 订`: "1",
		`rt > 1s`: "1", `rt = 200ms`: "0", `block_ratio = 10%`: "0", `qps = 0.5`: "1", `pass > -1e3`: "0123",
		`rt >= 200 ms`: "01", `rt > 1 S order`: "", `rt > 1 秒`: "1", `block_ratio = 10 %`: "0", `pass > 1 qps > 1`: "0", `block ＞ ０`: "03",
		`block 》 0`: "03", `block》=10`: "0", `pass《5`: "23", `rt ≥ 200`: "01", `app≠shop`: "23", `block > 0 order`: "0", `order(pass>1)`: "0",
	} {
		e, err := Parse(source)
		got := ""
		for i, s := range subjects() {
			if err == nil && e.Matches(&s) {
				got += string(rune('0' + i))
			}
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestAMistakeHasItsPositionAndAdvice(t *testing.T) {
	check := func(source string, position int, advice string) {
		t.Helper()
		_, err := Parse(source)
		if m, is := errors.AsType[*Mistake](err); !is || m.Position != position || !strings.Contains(m.Message, advice) {
			t.Errorf("%.60s: got %v; want %q at %d", source, err, advice, position)
		}
	}
	check(`订单 and blok > 0`, 8, `did you mean "block"?`)
	check(`colour = red`, 1, "use one of app, resource, pass")
	check(`pass > 0 && rt > 1`, 10, `write "and"`)
	check(`a || b`, 3, `write "or"`)
	check(`pass => 1`, 6, `write ">="`)
	check(`pass > many`, 8, "write one such as 200")
	check(`pass > NaN`, 8, "not a number")
	check(`pass ~ 1`, 6, "pass is a number")
	check(`app > a`, 5, "app is text")
	check(`pass >`, 7, "a value is missing")
	check(`a and`, 6, "a condition is missing")
	check(`or a`, 1, "put the name in quotes")
	check(`app in shop`, 8, "a list in brackets")
	check(`app in (a b)`, 11, "expected a comma")
	check(`a (b`, 3, "not closed")
	check(`a) b`, 2, "never opened")
	check(`a "b`, 3, `add a "`)
	check(`block > 0 adn rt > 1`, 11, `write "and"`)
	check(`(block > 0) an rt > 1`, 13, `write "and"`)
	check(`order ro block > 0`, 7, `write "or"`)
	check(`block > 0 且 订单`, 11, `write "and"`)
	check(`nto app = shop`, 1, `write "not"`)
	check(`block 0`, 7, "as in: block > 0")
	check(`order rt 大于 50ms`, 10, "as in: rt > 50ms")
	check(`pass > 5 k`, 8, `"5k" is not a number`)
	check(`rt > 1 min`, 6, `"1min" is not a number`)
	check(`createOrder(A,`, 14, "put the name in quotes")
	check(strings.Repeat("not ", 33)+"a", 129, "more than 32 deep")
	check(strings.Repeat("a ", 201), 401, "more than 200 conditions")
	check(strings.Repeat("a", MaxBytes+1), 1, "longer than 32 KiB")
}

func TestTheReadingLeavesNothingImplied(t *testing.T) {
	for source, want := range map[string]string{
		``:                                   ``,
		`blok 0`:                             `resource ~ "*blok*" and resource ~ "*0*"`,
		`RT>=50 ms or not(a b) app==x`:       `rt >= 50ms or (not (resource ~ "*a*" and resource ~ "*b*") and app == "x")`,
		`(pass 》 1 or a) app not in(x,'"')`:  `(pass > 1 or resource ~ "*a*") and app not in ("x", "\"")`,
		`createOrder(A,B)`:                   `resource ~ "*createOrder(A,B)*"`,
		`(a.B:c(int[], Map<K,V>) or d())`:    `resource ~ "*a.B:c(int[], Map<K,V>)*" or resource ~ "*d()*"`,
		`resource in (a.B:c(x.Y,int),d(e))`:  `resource in ("a.B:c(x.Y,int)", "d(e)")`,
		`《三体》 "adn" rt > 1 add`:              `resource ~ "*《三体》*" and resource ~ "*adn*" and rt > 1 and resource ~ "*add*"`,
		`order add rt > 1 "block" 0 success`: `resource ~ "*order*" and resource ~ "*add*" and rt > 1 and resource ~ "*block*" and resource ~ "*0*" and resource ~ "*success*"`,
	} {
		if e, err := Parse(source); err != nil || e.Reading != want {
			t.Errorf("%s: got %s, %v", source, e.Reading, err)
		}
		if e, err := Parse(want); err != nil || e.Reading != want {
			t.Errorf("%s is read as %s, %v", want, e.Reading, err)
		}
	}
}

func FuzzAnExpressionNeverMatchesOutsideItsApp(f *testing.F) {
	for _, seed := range []string{`app = shop`, `app = shop or pass > 0`, `not app = shop`, `order (app in (Cart))`, `app != shop`, "\xff*["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Parse(source)
		for _, s := range subjects() {
			if err == nil && e.Matches(&s) && e.App != "" && e.App != s.App {
				t.Errorf("it matches %s, and claims %s", s.App, e.App)
			}
		}
	})
}
