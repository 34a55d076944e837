package sentinel

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster-metrics/muster/internal/sentinel/commandtoken"
)

// Why a call to a machine failed. None quotes what an unknown server sent: an
// announced address is untrusted, and its reply must not leak through us.
var (
	ErrForbidden   = errors.New("address may not be dialled")
	ErrUnreachable = errors.New("cannot connect to the command port")
	ErrTimeout     = errors.New("the command port did not answer in time")
	ErrHungUp      = errors.New("the command port closed the connection without a reply")
	ErrCutShort    = errors.New("the reply was cut short")
	ErrNotSentinel = errors.New("the reply is not from a Sentinel command port")
	ErrToken       = errors.New("the command port refuses our token, or the lack of one (HTTP 401)")
	ErrBrokenLog   = errors.New(`the service cannot read its own metric log (HTTP 400 "` + brokenLogText + `")`)
	ErrTooLarge    = errors.New("the reply is too large")
	ErrBusy        = errors.New("too many large replies are being read at once")
)

const brokenLogText = "Error when retrieving metrics"

// statusError explains a status other than 200, given the start of its body.
func statusError(status int, body string) error {
	if status == http.StatusBadRequest && strings.TrimSpace(body) == brokenLogText {
		return ErrBrokenLog
	}
	if status == http.StatusUnauthorized && strings.TrimSpace(body) == commandtoken.Refusal {
		return ErrToken
	}
	for _, known := range [...]string{"Unknown command", "Invalid command", "Command server error"} {
		if strings.HasPrefix(body, known) {
			return fmt.Errorf("the command port answered HTTP %d %q", status, known)
		}
	}
	if status/100 == 3 {
		return fmt.Errorf("%w: HTTP %d, and redirects are not followed", ErrNotSentinel, status)
	}
	return fmt.Errorf("%w: HTTP %d", ErrNotSentinel, status)
}
