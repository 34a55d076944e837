package peer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// A call carries the digest of its body, so that a call without a valid signature is refused before its body is read.
const (
	timeHeader   = "Muster-Time"
	digestHeader = "Muster-Digest"
	ticketHeader = "Muster-Ticket"
	nonceHeader  = "Muster-Nonce"
	// signatureHeader covers the path, the other headers, and the node that is called.
	signatureHeader = "Muster-Call-Signature"
	// reusableHeader covers only the path, the time and the digest, so its call can be replayed.
	// It is sent and accepted only while some node lacks singleUseCalls.
	reusableHeader = "Muster-Signature"

	// signatureLifetime allows for differences between the nodes' clocks.
	signatureLifetime = 5 * time.Minute
)

const singleUseCalls Feature = "single-use-calls"

func digest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

// signatures returns both signatures of a call to the node.
func (n *Network) signatures(r *http.Request, node string) (singleUse, reusable string, err error) {
	n.mu.Lock()
	secret := n.secret
	n.mu.Unlock()
	if len(secret) == 0 {
		return "", "", errors.New("the nodes' secret has not been read from the coordinator yet")
	}
	sum := func(lines ...string) string {
		mac := hmac.New(sha256.New, secret)
		_, _ = io.WriteString(mac, strings.Join(lines, "\n")) // a hash does not fail
		return hex.EncodeToString(mac.Sum(nil))
	}
	path, signed, body := r.URL.Path, r.Header.Get(timeHeader), r.Header.Get(digestHeader)
	return sum(node, r.Header.Get(ticketHeader), r.Header.Get(nonceHeader), path, signed, body), sum(path, signed, body), nil
}

// sign adds the time, the digest and the signatures to a request, which must already have its ticket and nonce.
func (n *Network) sign(r *http.Request, body []byte, now time.Time) error {
	r.Header.Set(timeHeader, now.UTC().Format(time.RFC3339))
	r.Header.Set(digestHeader, digest(body))
	singleUse, reusable, err := n.signatures(r, r.URL.Host)
	r.Header.Set(signatureHeader, singleUse)
	if !n.AllUnderstand(singleUseCalls) {
		r.Header.Set(reusableHeader, reusable)
	}
	return err
}

// verify checks the signature, the time and the ticket, and marks the nonce as used. The caller must check the body
// against its digest.
func (n *Network) verify(r *http.Request) error {
	want, reusable, err := n.signatures(r, n.self)
	if err != nil {
		return err
	}
	got := r.Header.Get(signatureHeader)
	earlierRelease := got == "" && !n.AllUnderstand(singleUseCalls)
	if earlierRelease {
		got, want = r.Header.Get(reusableHeader), reusable
	}
	if !hmac.Equal([]byte(want), []byte(got)) {
		return errors.New("the call is not signed for this node by a node of this installation")
	}
	if signed, _ := time.Parse(time.RFC3339, r.Header.Get(timeHeader)); time.Since(signed).Abs() > signatureLifetime {
		return fmt.Errorf("the call was signed more than %s from this node's time: check the nodes' clocks", signatureLifetime)
	}
	if earlierRelease {
		return nil
	}
	return n.tickets.use(r.Header.Get(ticketHeader), r.Header.Get(nonceHeader))
}
