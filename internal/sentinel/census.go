package sentinel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A Java Sentinel protects and logs nothing past these limits, which no setting raises.
const (
	MaxResources = 6000
	MaxContexts  = 2000
)

const (
	// defaultMaxTreeBytes holds about 100,000 nodes. A resource has one for each context that calls it.
	defaultMaxTreeBytes = 32 << 20
	// defaultContext is in every Java Sentinel's tree.
	defaultContext = "sentinel_default_context"
)

// A Census counts the resources and contexts that a service has seen since it started, busy or not.
type Census struct {
	// Resources are the distinct names.
	Resources []string
	Contexts  int
	// Limited says that MaxResources and MaxContexts apply. They do not to a Go service.
	Limited bool
}

// Census reads the machine's call tree. Errors are as for Metrics.
func (c *Client) Census(ctx context.Context, target Endpoint) (Census, error) {
	return getNodes(ctx, c, target, "jsonTree", readCensus)
}

// getNodes runs a command whose reply is a list of nodes, and has read decode it.
func getNodes[T any](ctx context.Context, c *Client, target Endpoint, command string, read func(io.Reader) (T, error)) (none T, _ error) {
	response, err := c.get(ctx, target, command)
	if err != nil {
		return none, cmp.Or(ctx.Err(), err)
	}
	defer response.Body.Close()
	body := &io.LimitedReader{R: response.Body, N: c.maxTreeBytes}
	result, err := read(body)
	if err != nil {
		return none, cmp.Or(ctx.Err(), c.nodesError(err, body))
	}
	return result, nil
}

// nodesError explains why a list of nodes could not be read from the body.
func (c *Client) nodesError(err error, body *io.LimitedReader) error {
	switch {
	case body.N == 0:
		return fmt.Errorf("%w: its call tree is over %d MiB", ErrTooLarge, c.maxTreeBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ErrCutShort
	case errors.Is(err, ErrTimeout), errors.Is(err, ErrCutShort):
		return err
	}
	return ErrNotSentinel // the decoder's error can quote the reply
}

// readNodes visits the elements of a JSON array one by one.
func readNodes[Node any](body io.Reader, visit func(Node) error) error {
	nodes := json.NewDecoder(body)
	if start, err := nodes.Token(); start != json.Delim('[') {
		return cmp.Or(err, ErrNotSentinel)
	}
	for nodes.More() {
		var node Node
		if err := nodes.Decode(&node); err != nil {
			return err
		}
		if err := visit(node); err != nil {
			return err
		}
	}
	_, err := nodes.Token()
	if errors.Is(err, io.EOF) {
		return ErrCutShort
	}
	return err
}

// readCensus relies on the root being first. Its children are the contexts.
func readCensus(body io.Reader) (census Census, err error) {
	root, seen := "", map[string]bool{}
	err = readNodes(body, func(node struct{ ID, ParentID, Resource string }) error {
		switch {
		case node.ID == "":
			return ErrNotSentinel
		case root == "":
			root = node.ID
		case node.ParentID == root:
			census.Contexts++
			census.Limited = census.Limited || node.Resource == defaultContext
		case !seen[node.Resource]:
			seen[node.Resource], census.Resources = true, append(census.Resources, node.Resource)
		}
		return nil
	})
	return census, err
}
