package console

import (
	"cmp"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/util/bodies"
)

// defaultMaxBodyBytes is for an operation that sets no limit.
const defaultMaxBodyBytes = 1 << 20

// budgetBody makes an operation read its body within the node's memory budget. Call it after guard, so that a
// refused caller uses none of the budget.
func budgetBody(op *huma.Operation, policy access.Policy) {
	if op.Method == http.MethodGet {
		return
	}
	limit := bodies.Limit{MaxBytes: cmp.Or(op.MaxBodyBytes, defaultMaxBodyBytes), Cost: bodies.JSON, Anonymous: policy == access.Public}
	if op.Path == importPath {
		limit.Cost = bodies.Lines
	}
	// Turn huma's own limits off: the middleware below has already read the body by the time that they apply.
	op.MaxBodyBytes, op.BodyReadTimeout = -1, -1
	op.Middlewares = append(op.Middlewares, func(call huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(call)
		_, release, refusal := bodies.Read(w, r, limit)
		if refusal != nil {
			writeProblem(w, problem{refusal.Status, refusal})
			return
		}
		defer release()
		next(call)
	})
}
