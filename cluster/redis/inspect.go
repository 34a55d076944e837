package redis

import (
	"context"
	"fmt"

	goredis "github.com/redis/go-redis/v9"
)

// An Inspection is what matters to Muster about a server.
type Inspection struct {
	Address          string
	Replica, Cluster bool
	// EvictionPolicy is its maxmemory-policy.
	EvictionPolicy string
	// Children has the names in each directory that was asked for.
	Children map[string][]string
}

// Inspect only reads: unlike a session, it takes no lease. Keys whose lease has run out show until any session next
// calls the server.
func Inspect(ctx context.Context, cfg Config, dirs ...string) (Inspection, error) {
	d, err := newDialer(cfg, nil)
	if err != nil {
		return Inspection{}, fmt.Errorf("configure Redis: %w", err)
	}
	client := goredis.NewClient(&d.options)
	defer client.Close()
	info := client.InfoMap(ctx)
	found := Inspection{
		Address: d.options.Addr, Replica: info.Item("Replication", "role") == "slave", Cluster: info.Item("Cluster", "cluster_enabled") == "1",
		EvictionPolicy: info.Item("Memory", "maxmemory_policy"), Children: map[string][]string{},
	}
	if goredis.IsPermissionError(info.Err()) { // Muster runs without INFO
		info.SetErr(nil)
	}
	err = info.Err()
	for _, dir := range dirs {
		if err == nil && !found.Cluster {
			found.Children[dir], err = client.HKeys(ctx, d.prefix+"dir:"+dir).Result()
		}
	}
	if err != nil {
		return found, fmt.Errorf("read Redis at %s: %w", found.Address, withAuthHint(err))
	}
	return found, nil
}
