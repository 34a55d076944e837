package daemon

import "testing"

// Turns limit how many of a package's tests run at once. Go starts parallel tests in no set order, so a package
// lifts go test's own limit, and its longest tests take no turn and start at once.
type Turns chan struct{}

// Take makes the test parallel, and waits for a turn. The turn lasts until the test has cleaned up.
func (turns Turns) Take(t *testing.T) {
	t.Parallel()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
}
