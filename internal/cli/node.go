package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/muster-metrics/muster/internal/util/tlsfile"
)

const defaultURL = "http://127.0.0.1:8080" // as in Node's tag

// Node holds the flags that say which node to call, and as whom.
type Node struct {
	URL          *url.URL `group:"Node" name:"url" default:"http://127.0.0.1:8080" help:"A node with the console role, with its base path if any."`
	Token        string   `group:"Node" placeholder:"TEXT" help:"An API token, if the node has a login."`
	TokenFile    string   `group:"Node" secret:"" placeholder:"FILE" help:"File that holds it."`
	User         string   `group:"Node" placeholder:"NAME" help:"A local user, in place of a token."`
	Password     string   `group:"Node" placeholder:"TEXT" help:"That user's password (default: asked for)."`
	PasswordFile string   `group:"Node" secret:"" placeholder:"FILE" help:"File that holds it."`
	CA           string   `group:"Node" name:"ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`

	// transport is nil for the default.
	transport http.RoundTripper
	// noTimeout turns off requestTimeout.
	noTimeout bool
}

// AfterApply loads the CA file, and asks for the user's password if none was given.
func (n *Node) AfterApply(command *kong.Context) (err error) {
	if n.CA != "" {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		if transport.TLSClientConfig, err = (tlsfile.Files{CA: n.CA}).Config(); err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
		n.transport = transport
	}
	if n.User != "" && n.Password == "" {
		n.Password, err = askSecret(command, "Password of "+printable(n.User), "--password-file")
	}
	return err
}

func askSecret(command *kong.Context, prompt, otherwise string) (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", BadUsage.Errorf("there is no terminal to ask for a password: give %s", otherwise)
	}
	fmt.Fprint(command.Stderr, prompt, ": ")
	secret, err := term.ReadPassword(int(os.Stdin.Fd()))
	fmt.Fprintln(command.Stderr)
	return string(secret), err
}

func (n Node) check() error {
	if n.URL.Scheme != "http" && n.URL.Scheme != "https" || n.URL.Host == "" {
		return BadUsage.Errorf("--url must look like http://127.0.0.1:8080")
	}
	return nil
}

// console returns the console's address, without any credentials that the URL has.
func (n Node) console() string {
	return (&url.URL{Scheme: n.URL.Scheme, Host: n.URL.Host, Path: strings.TrimRight(n.URL.Path, "/") + "/"}).String()
}

// authorize adds the credentials to a request. A user wins over a token, which may only be left over in the
// environment.
func (n Node) authorize(request *http.Request) {
	if token := strings.TrimSpace(n.Token); n.User != "" {
		request.SetBasicAuth(n.User, n.Password)
	} else if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
}
