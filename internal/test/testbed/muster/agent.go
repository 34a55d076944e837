package muster

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

func post[In, Out any](ctx context.Context, c Client, path string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err == nil {
		body, err = c.Do(ctx, http.MethodPost, path, string(body))
	}
	if err == nil {
		err = json.Unmarshal(body, &out)
	}
	return out, err
}

// AwaitService registers a service as an agent would, until it has an id.
func (c Client) AwaitService(ctx context.Context, name string) (id int32, err error) {
	err = daemon.Poll(ctx, 3*time.Minute, func() error {
		reply, err := post[[]string, []struct{ I int32 }](ctx, c, "/application/register", []string{name})
		if err != nil || reply[0].I == 0 {
			return errors.Join(errors.New("the service has no id"), err)
		}
		id = reply[0].I
		return nil
	})
	return id, err
}

// An Endpoint is a name in a service.
type Endpoint struct {
	Service int32  `json:"ai"`
	Name    string `json:"sn"`
}

// Discover asks once for the endpoints' ids, and returns those that exist.
func (c Client) Discover(ctx context.Context, endpoints []Endpoint) (map[Endpoint]int32, error) {
	reply, err := post[[]Endpoint, []struct {
		SI int32
		EL Endpoint
	}](ctx, c, "/servicename/discovery", endpoints)
	ids := make(map[Endpoint]int32, len(reply))
	for _, element := range reply {
		ids[element.EL] = element.SI
	}
	return ids, err
}
