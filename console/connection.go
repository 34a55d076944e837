package console

import (
	"context"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/sentinel"
)

func (c console) connection(ctx context.Context, _ *struct{}) (api.Connection, error) {
	connection := api.Connection{Loopback: c.Vouchers.Loopback, HasToken: c.Vouchers.Token != ""}
	// Where no login is needed everyone is an admin, and that shows nothing about who may know a secret.
	if caller := access.CallerOf(ctx); connection.HasToken && caller.Means != access.NoMeans && caller.Grants.Allow(access.Admin, "") {
		connection.HeartbeatPath = sentinel.HeartbeatPath + "/" + c.Vouchers.Token
	}
	return connection, nil
}
