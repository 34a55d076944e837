package commandtoken

import (
	"net/netip"
	"testing"
)

// Services and nodes are upgraded separately, so the proof can never change.
func TestTheProofIsTheHMACOfTheAddress(t *testing.T) {
	const want = "Bearer 00f8b67896ec8404bfe4f442bc1813f3ad7b8d987ea36b26906d2a6b8aaf9d61"
	for _, address := range []string{"127.0.0.1:8719", "[::ffff:127.0.0.1]:8719"} {
		if got := Header("sesame", netip.MustParseAddrPort(address)); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

func TestOnlyTheTokenOrItsProofForThisAddressIsAccepted(t *testing.T) {
	own := netip.MustParseAddrPort("127.0.0.1:8719")
	for header, want := range map[string]bool{
		Header("sesame", own): true, "Bearer sesame": true,
		Header("barley", own): false, "Bearer sesam": false, "sesame": false, "": false,
		Header("sesame", netip.MustParseAddrPort("127.0.0.1:8720")): false,
		Header("sesame", netip.MustParseAddrPort("127.0.0.2:8719")): false,
	} {
		if got := Accepts("sesame", own, header); got != want {
			t.Errorf("%q: got %t", header, got)
		}
	}
}
