package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/live"
)

const (
	livePath   = "/live"
	eventsType = "text/event-stream"
	// liveStall is how long a stream waits for a client that has stopped reading.
	liveStall = 10 * time.Second
	// readmitEvery is how soon a revocation ends a stream.
	readmitEvery = 5 * time.Second
)

type liveQuery struct {
	App       string   `query:"app" required:"true"`
	Machine   string   `query:"machine" doc:"One of the app's, as ip:port. By default their sum"`
	Resources []string `query:"resource,explode" maxItems:"100" nullable:"false" doc:"May be repeated, up to 16 KiB in all. By default, or if empty, the sum of all"`
}

func (c console) registerLive(v1 routes) {
	serve(v1, appViewer, operation(http.MethodGet, livePath, "watchLive", "An app's newest seconds, pushed each second as server-sent events"), apiTimeout, c.watchLive)
	message := v1.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.Live](), true, "")
	v1.OpenAPI().Paths[livePath].Get.Responses["200"].Content = map[string]*huma.MediaType{
		eventsType: {Schema: &huma.Schema{Type: huma.TypeArray, Items: message, Description: "The data of each event"}},
	}
}

func (c console) watchLive(ctx context.Context, q *liveQuery) (_ *huma.StreamResponse, err error) {
	subject, resources, request := live.Subject{App: q.App}, q.Resources, requestOf(ctx)
	if q.Machine != "" {
		if subject.Machine, err = parseMachine(q.Machine); err != nil {
			return nil, err
		}
	}
	switch {
	case c.Live == nil:
		return nil, errors.New("this node does not read the newest seconds")
	case len(strings.Join(resources, "")) > api.MaxLiveNameBytes:
		return nil, badRequest("the resources' names are longer than %d KiB in all", api.MaxLiveNameBytes>>10)
	case len(resources) == 0:
		resources = []string{""}
	}
	return &huma.StreamResponse{Body: func(call huma.Context) {
		w := call.BodyWriter().(http.ResponseWriter)
		w.Header().Set("Content-Type", eventsType)
		w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back
		if request.Method == http.MethodHead {
			return
		}
		admitted := time.Now()
		// The stream just ends on an error. The client's next request is told the cause.
		_ = c.Live.Watch(request.Context(), subject, resources, func(message api.Live) error {
			if time.Since(admitted) >= readmitEvery {
				if _, err := c.newRouter().admit(request, appViewer, q.App); err != nil {
					return err
				}
				admitted = time.Now()
			}
			return writeEvent(w, message)
		})
	}}, nil
}

func writeEvent(w http.ResponseWriter, message api.Live) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(liveStall)) // on failure the server's own deadline applies
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	return control.Flush()
}
