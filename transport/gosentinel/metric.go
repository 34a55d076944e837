package gosentinel

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"time"

	"github.com/alibaba/sentinel-golang/core/system_metric"
)

const metricPath = "/metric"

// Java's limits. Callers detect a truncated reply by its number of lines, so ours must be the same.
const (
	rangeLineCap    = 100_000
	defaultMaxLines = 6_000
	maxLinesCap     = 12_000
)

// A search is a request for metrics: a range, or else a number of lines.
type search struct {
	first, last int64
	// maxLines ends the reply at the end of the second that reaches it.
	maxLines int64
	identity string
}

func parseSearch(form url.Values) (search, error) {
	var failure error
	number := func(name string, absent int64) int64 {
		if form.Get(name) == "" {
			return absent
		}
		value, err := strconv.ParseInt(form.Get(name), 10, 64)
		if err != nil || value < 0 {
			failure = cmp.Or(failure, fmt.Errorf("%s %.40q is not a whole number of 0 or more", name, form.Get(name)))
		}
		return value
	}
	s := search{first: number("startTime", 0) / 1000, last: number("endTime", math.MaxInt64) / 1000, maxLines: rangeLineCap, identity: form.Get("identity")}
	if form.Get("endTime") == "" {
		s.maxLines = min(number("maxLines", defaultMaxLines), maxLinesCap)
	}
	return s, failure
}

func (c *commandHandler) metric(w http.ResponseWriter, r *http.Request) error {
	s, err := parseSearch(r.Form)
	if err != nil || r.Form.Get("startTime") == "" {
		return err
	}
	out := bufio.NewWriterSize(w, 32<<10)
	defer out.Flush()
	var lines, second int64
	for record, err := range c.log.Read(s.first, s.last) {
		switch {
		case err != nil && lines == 0:
			http.Error(w, "Command server error: "+err.Error(), http.StatusInternalServerError)
			return nil
		case err != nil:
			// It is too late for a status. A reply without a final line break has failed.
			return writeText(out, "Command server error")
		case s.identity != "" && record.Resource != s.identity:
			continue
		}
		if lines == rangeLineCap || lines >= s.maxLines && record.Second != second {
			break
		}
		if _, err := out.Write(record.AppendLine(out.AvailableBuffer())); err != nil {
			return nil // the caller has gone
		}
		lines, second = lines+1, record.Second
	}
	if s.identity == "" {
		writeGauges(out)
	}
	return nil
}

// writeGauges writes the load and CPU lines, even if they are zero, since the caller reads this machine's clock from
// them.
func writeGauges(w io.Writer) {
	now := time.Now().Unix() * 1000
	gauge := func(name string, value float64) {
		fmt.Fprintf(w, "%d|%s|%d|0|0|0|0|0|0|0\n", now, name, int64(max(value, 0)*10_000))
	}
	gauge("__system_load__", system_metric.CurrentLoad())
	// sentinel-golang measures in percent of one core, and Java as a share of all.
	gauge("__cpu_usage__", system_metric.CurrentCpuUsage()/100/float64(runtime.NumCPU()))
}
