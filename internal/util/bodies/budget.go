// Package bodies reads the bodies of a node's requests under one memory budget.
// docs/security.md gives the limits.
package bodies

import (
	"context"
	"net/http"
	"sync"
)

// A body may take memory only while all bodies together stay under the ceiling of its class. So the bodies of a lower
// class can never use the room between its ceiling and that of the next class.
const (
	// anonymousCeiling is for senders that are not authenticated.
	anonymousCeiling = 16 << 20
	// largeCeiling is for bodies that are still arriving, or cost more than ordinaryCost.
	largeCeiling = 416 << 20
	// ordinaryCeiling is the whole budget.
	ordinaryCeiling = largeCeiling + 96<<20
	ordinaryCost    = 32 << 20
)

// A body needs no share of the budget up to these costs, which its connection's buffers and
// headers can reach anyway. They hold a heartbeat, and an ordinary list of rules as it arrives.
const (
	anonymousAllowance = 64 << 10
	knownAllowance     = 256 << 10
)

// A Budget counts the memory of the bodies that are being served. The zero value is an empty budget. It is safe for
// concurrent use.
type Budget struct {
	mu   sync.Mutex
	used int64
}

type budgetKey struct{}

// Share makes Read charge this budget for the requests of next.
func (b *Budget) Share(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), budgetKey{}, b)))
	})
}

// budgetOf returns the budget that Share has set, or else a new one for this request alone.
func budgetOf(ctx context.Context) *Budget {
	if budget, shared := ctx.Value(budgetKey{}).(*Budget); shared {
		return budget
	}
	return new(Budget)
}

// A charge is one body's share of a budget.
type charge struct {
	budget          *Budget
	allowance, held int64
}

// raise increases the charge to cost, and reports whether that fits under the ceiling. It never waits, since bodies
// that each hold a part and wait for more would deadlock. On failure it releases what it held in the same step, so
// that one of several competing bodies succeeds.
func (c *charge) raise(cost, ceiling int64) bool {
	if cost <= max(c.allowance, c.held) {
		return true
	}
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.budget.used, c.held = c.budget.used-c.held, 0
	if c.budget.used+cost > ceiling {
		return false
	}
	c.budget.used, c.held = c.budget.used+cost, cost
	return true
}

func (c *charge) release() {
	if c.held > 0 {
		c.budget.mu.Lock()
		defer c.budget.mu.Unlock()
		c.budget.used, c.held = c.budget.used-c.held, 0
	}
}
