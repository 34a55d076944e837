package muster

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster-metrics/muster/internal/api"
)

// Watch passes on the messages of /api/v1/live until use returns false. Any other end of the stream is an error.
func (c Client) Watch(ctx context.Context, query url.Values, use func(api.Live) bool) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Addr+"/api/v1/live?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := (&http.Client{Transport: cmp.Or(c.HTTP, httpClient).Transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("GET %s: %s: %w", request.URL, response.Status, err)
		}
		var message api.Live
		if data, is := strings.CutPrefix(line, "data: "); is {
			if err := json.Unmarshal([]byte(data), &message); err != nil || !use(message) {
				return err
			}
		}
	}
}
