// Package commandtoken is how a caller proves to a command port that it knows
// the shared token.
//
// Anyone can announce an address and have Muster call it. So Muster never sends the token, but a proof that is valid
// only for the address that it calls.
package commandtoken

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
)

// Refusal is the body of a command port's HTTP 401.
const Refusal = "Token required"

// Header returns the Authorization header for a call to the announced address.
func Header(token string, address netip.AddrPort) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String()))
	return "Bearer " + hex.EncodeToString(mac.Sum(nil))
}

// Accepts reports whether the header holds the proof for the address, or the
// token itself, as a person with curl would send it.
func Accepts(token string, address netip.AddrPort, header string) bool {
	return hmac.Equal([]byte(header), []byte(Header(token, address))) || hmac.Equal([]byte(header), []byte("Bearer "+token))
}
