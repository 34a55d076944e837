package daemon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// GetJSON decodes a server's answer, which must have the status 200.
func GetJSON(url string, into any) error {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}
