package console

import (
	"context"
	"net/http"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/messages"
)

// registerMessages adds the route by which a page gets messages in Chinese. It is public, because a refused login
// is a message too, and because it must work while the coordinator is down. It reads nothing but its request.
func registerMessages(v1 routes) {
	op := operation(http.MethodPost, "/messages", "translateMessages", "Messages' codes and parameters, and their Chinese")
	op.MaxBodyBytes = 16 << 10
	handle(v1, access.Public, op, func(_ context.Context, in *withBody[api.MessageTexts]) (api.Translations, error) {
		all := make([]api.Translation, len(in.Body.Texts))
		for i, text := range in.Body.Texts {
			message := messages.Parse(text)
			all[i] = api.Translation{Message: message, Chinese: message.Chinese()}
		}
		return api.Translations{Messages: all}, nil
	})
}
