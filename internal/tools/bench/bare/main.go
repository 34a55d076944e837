// Command bare measures what a plain collector costs that keeps nothing. With net/http, it asks each address on its
// standard input for what a node would, and takes heartbeats at the address in its argument. It parses both.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
)

const workers = 8

func main() {
	server := http.Server{Addr: os.Args[1], Handler: http.HandlerFunc(heartbeat), ReadHeaderTimeout: time.Minute}
	go func() { log.Fatal(server.ListenAndServe()) }()
	input, err := io.ReadAll(os.Stdin)
	addresses := strings.Fields(string(input))
	for err == nil {
		window := metric.WindowAt(time.Now())
		time.Sleep(time.Until((window + 1).Time().Add(2 * time.Second)))
		var pulls errgroup.Group
		for worker := range workers {
			pulls.Go(func() error {
				var body bytes.Buffer
				for i := worker; i < len(addresses); i += workers {
					if err := pull(addresses[i], window, &body); err != nil {
						return err
					}
				}
				return nil
			})
		}
		err = pulls.Wait()
		time.Sleep(time.Until((window + 1).Time().Add(4 * time.Second)))
	}
	log.Fatal(err)
}

var heartbeats atomic.Int64

// heartbeat answers any other request with the number of heartbeats.
func heartbeat(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != sentinel.HeartbeatPath {
		fmt.Fprint(w, heartbeats.Load())
		return
	}
	formErr := r.ParseForm()
	if _, err := sentinel.ParseHeartbeat(r.Form); err != nil || formErr != nil {
		log.Fatal(formErr, err)
	}
	heartbeats.Add(1)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"success":true,"code":0,"msg":"success"}`)
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func pull(address string, window metric.Window, body *bytes.Buffer) error {
	response, err := client.Get(fmt.Sprintf("http://%s/metric?startTime=%d&endTime=%d", address, window.Start()*1000, (window+1).Start()*1000)) //nolint:noctx // it runs until it is killed
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body.Reset()
	if _, err := body.ReadFrom(response.Body); err != nil {
		return err
	}
	samples := 0
	for raw := range bytes.Lines(body.Bytes()) {
		if line := sentinel.ParseLine(raw[:len(raw)-1]); !line.Broken && metric.WindowOf(line.Second) == window {
			samples++
		}
	}
	if samples == 0 {
		return fmt.Errorf("%s sent no sample", address)
	}
	return nil
}
