package suggest

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheNearestChoiceIsSuggestedOnlyIfItIsNear(t *testing.T) {
	long := strings.Repeat("x", longest)
	choices := []string{"blocks", "block", "Shop", "rt", "订单查询", "exception", long}
	for typed, want := range map[string]string{
		"blok":     "block",
		"SHOP":     "Shop",
		"shpo":     "Shop",
		"订单查找":     "订单查询",
		"exeptoin": "exception", // a longer word may have more mistakes
		"ab":       "",
		"查找":       "", // the limit counts characters, not bytes
		"payments": "",
		long[1:]:   long,
		long + "x": "",
	} {
		if want != "" {
			want = fmt.Sprintf("; did you mean %q?", want)
		}
		if got := Instead(typed, choices); got != want {
			t.Errorf("%.20s: got %q, want %q", typed, got, want)
		}
	}
}
