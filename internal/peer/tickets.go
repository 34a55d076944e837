package peer

import (
	"crypto/rand"
	"errors"
	"sync"
	"time"
)

// ticketLifetime is how long a ticket is handed out. It is accepted for as long again.
const ticketLifetime = time.Minute

var (
	errOldTicket = errors.New("the call's ticket is not one that this node has given lately")
	errReplayed  = errors.New("the call has been made before")
)

// tickets prevent a call from being replayed. A call needs a random ticket from one of the node's recent replies, so
// the node has to remember nonces only briefly, and none across a restart. The zero value is ready, and safe for
// concurrent use.
type tickets struct {
	mu           sync.Mutex
	newer, older period
	began        time.Time // when the newer period began
}

// A period has its ticket, and the nonces that were used during it.
type period struct {
	ticket string
	nonces map[string]bool
}

func (t *tickets) advance() {
	age := time.Since(t.began)
	if age < ticketLifetime {
		return
	}
	t.older = t.newer
	if age >= 2*ticketLifetime {
		t.older = period{}
	}
	t.newer, t.began = period{rand.Text(), map[string]bool{}}, time.Now()
}

func (t *tickets) current() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	return t.newer.ticket
}

func (t *tickets) use(ticket, nonce string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	switch {
	case t.newer.nonces[nonce] || t.older.nonces[nonce]:
		return errReplayed
	case ticket == "" || ticket != t.newer.ticket && ticket != t.older.ticket:
		return errOldTicket
	}
	t.newer.nonces[nonce] = true
	return nil
}

func (n *Network) ticketOf(node string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.theirTickets[node]
}

func (n *Network) keepTicket(node, ticket string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.theirTickets[node] = ticket
}
