package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
)

type dashboardFlags struct {
	ImportDashboard string `group:"Moving in" placeholder:"URL" help:"Also collect from the machines that this stock dashboard lists."`
	dashboardLoginFlags
}

type dashboardLoginFlags struct {
	DashboardUser         string `group:"Moving in" placeholder:"NAME" help:"Its account (default: sentinel)."`
	DashboardPassword     string `group:"Moving in" placeholder:"TEXT" help:"That account's password."`
	DashboardPasswordFile string `group:"Moving in" placeholder:"FILE" help:"File that holds the password."`
}

func (f dashboardLoginFlags) dashboardClient(url string) (*stockdashboard.Client, error) {
	return stockdashboard.New(stockdashboard.Config{URL: url, User: f.DashboardUser, Password: f.DashboardPassword, PasswordFile: f.DashboardPasswordFile})
}

// dashboard returns nil if none is to be followed.
func (f dashboardFlags) dashboard() (func(context.Context) (stockdashboard.Listing, error), error) {
	if strings.TrimSpace(f.ImportDashboard) == "" {
		return nil, nil
	}
	client, err := f.dashboardClient(f.ImportDashboard)
	if err != nil {
		return nil, fmt.Errorf("--import-dashboard: %w", err)
	}
	return func(ctx context.Context) (stockdashboard.Listing, error) {
		listing, err := client.List(ctx)
		if errors.Is(err, stockdashboard.ErrNoPassword) || errors.Is(err, stockdashboard.ErrLogin) {
			err = fmt.Errorf("%w: see --dashboard-user and --dashboard-password-file", err)
		}
		return listing, err
	}, nil
}
