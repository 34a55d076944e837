//go:build extra

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// firefoxPrefs keep the browser's own services from reaching any host.
const firefoxPrefs = `user_pref("marionette.port", %d);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("intl.accept_languages", "en-US");
`

// A firefox is driven by Marionette, its own carrier of WebDriver commands. Playwright sends commands that the ESR release lacks.
type firefox struct {
	*site
	connection net.Conn
	replies    *bufio.Reader
}

func (s *site) startFirefox() *firefox {
	ports, err := daemon.FreePorts(1)
	s.must(err)
	dir := s.t.TempDir()
	s.must(os.WriteFile(filepath.Join(dir, "user.js"), fmt.Appendf(nil, firefoxPrefs, ports[0]), 0o600))
	command := exec.Command("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", dir)
	command.Env = append(daemon.Environ(), "HOME="+dir, "MOZ_HEADLESS_WIDTH=1440", "MOZ_HEADLESS_HEIGHT=900")
	process, err := daemon.Start(filepath.Join(dir, "output"), command)
	s.must(err)
	s.t.Cleanup(process.Kill)
	f := &firefox{site: s}
	s.eventually(func() (err error) { f.connection, err = net.Dial("tcp", daemon.Addr(ports[0])); return err })
	s.t.Cleanup(func() { _ = f.connection.Close() })
	f.replies = bufio.NewReader(f.connection)
	f.read() // the greeting
	_, err = f.send("NewSession", nil)
	s.must(err)
	return f
}

// read returns one message, which comes as its length, a colon and JSON.
func (f *firefox) read() []byte {
	f.must(f.connection.SetDeadline(time.Now().Add(patience)))
	var length int
	_, err := fmt.Fscanf(f.replies, "%d:", &length)
	f.must(err)
	message := make([]byte, length)
	_, err = io.ReadFull(f.replies, message)
	f.must(err)
	return message
}

func (f *firefox) send(command string, parameters map[string]string) (json.RawMessage, error) {
	if parameters == nil {
		parameters = map[string]string{}
	}
	message, err := json.Marshal([]any{0, 1, "WebDriver:" + command, parameters})
	f.must(err)
	_, err = fmt.Fprintf(f.connection, "%d:%s", len(message), message)
	f.must(err)
	var reply [4]json.RawMessage // its type, its id, an error and a result
	f.must(json.Unmarshal(f.read(), &reply))
	if string(reply[2]) != "null" {
		return nil, fmt.Errorf("%s %v: %.300s", command, parameters, reply[2])
	}
	return reply[3], nil
}

// on waits for the element at the XPath, and sends it the commands. Text is what ElementSendKeys types.
func (f *firefox) on(path, text string, commands ...string) {
	f.t.Helper()
	f.eventually(func() error {
		reply, err := f.send("FindElement", map[string]string{"using": "xpath", "value": path})
		if err != nil {
			return err
		}
		var found struct{ Value map[string]string }
		err = json.Unmarshal(reply, &found)
		for i := 0; i < len(commands) && err == nil; i++ {
			_, err = f.send(commands[i], map[string]string{"id": found.Value["element-6066-11e4-a52e-4f735466cecf"], "text": text})
		}
		return err
	})
}

func (f *firefox) click(path string) { f.t.Helper(); f.on(path, "", "ElementClick") }

func (f *firefox) press(label string) {
	f.t.Helper()
	f.click(fmt.Sprintf(`(//main//*[self::a or self::button][not(@disabled)][normalize-space()=%q])[last()]`, label))
}

func (f *firefox) fill(label, text string) {
	f.t.Helper()
	f.on(fmt.Sprintf(`//input[@id=//label[.=%q]/@for]`, label), text, "ElementClear", "ElementSendKeys")
}

func (f *firefox) shows(text string) {
	f.t.Helper()
	f.on(fmt.Sprintf(`//main[contains(., %q)]`, text), "")
}

func TestAnIncidentFromTheFirstPageToTheRollbackInFirefox(t *testing.T) {
	s, _ := startDemo(t, t.TempDir())
	f := s.startFirefox()
	_, err := f.send("Navigate", map[string]string{"url": "http://" + s.Addr + "/#/rules?app=shop"})
	s.must(err)
	f.shows("Version 1: 4 of 4 verified")
	f.click(`//header//a[.="Fleet"]`)
	f.click(`//table[@aria-label="Apps"]//tr[contains(., "blocked")]//a[.="shop"]`)
	f.press("POST:/orders")
	f.on(`//section[.//h2="Response time"]//canvas`, "")
	f.click(`//section[.//h2="By machine"]//li[1]//a`)
	f.shows("shop / shop-3")

	f.press("Change the limit")
	f.fill("Limit per machine", "200")
	f.press("Review")
	f.shows("200 calls a second on each machine")
	f.fill("Reason", "The sale began early")
	f.press("Publish")
	f.shows("Version 2: 4 of 4 verified")

	f.press("Audit log")
	f.shows("The sale began early")
	f.press("Changed")
	f.press("Roll back to 1")
	f.on(`//dialog//ins[contains(., "60 calls")]`, "")
	f.press("Publish")
	f.shows("Version 3: 4 of 4 verified")
}
