package api

// A Connection is what a service must know to announce itself to the node that answers, apart from its address.
type Connection struct {
	Loopback bool `json:"loopback" doc:"Only services on the node's own host can reach it"`
	HasToken bool `json:"hasToken" doc:"The node has a --heartbeat-token"`
	// HeartbeatPath holds the token, with which a service can claim a machine of any app.
	HeartbeatPath string `json:"heartbeatPath,omitempty" doc:"The path with that token. Only an admin of all apps who has logged in gets it"`
}
