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

// budgetBody makes an operation read its body under the node's memory budget. Call it after
// guard, so that a caller who is refused has taken nothing.
func budgetBody(op *huma.Operation, policy access.Policy) {
	if op.Method == http.MethodGet {
		return
	}
	limit := bodies.Limit{MaxBytes: cmp.Or(op.MaxBodyBytes, defaultMaxBodyBytes), Cost: bodies.JSON, Anonymous: policy == access.Public}
	if op.Path == importPath {
		limit.Cost = bodies.Lines
	}
	// The body is in memory by the time that the library would apply its own limits.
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
