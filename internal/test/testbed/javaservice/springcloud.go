package javaservice

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// SpringCloud says how to run examples/spring-cloud-alibaba. Only Dashboard is required.
type SpringCloud struct {
	// App is "shop" by default. Its rules are APP-flow-rules and APP-degrade-rules in the group SENTINEL_GROUP.
	App string
	// Dashboard is the host and port that get its heartbeats.
	Dashboard string
	// Nacos is a host and port. If it is empty, the service has no data source.
	Nacos string
	// IP is announced in heartbeats, and the web server binds it. It is 127.0.0.1 by default.
	IP string
	// WebPort and CommandPort are free ports by default.
	WebPort, CommandPort int
	// Properties are the JVM's or Spring's, as in "spring.cloud.sentinel.eager=false". They override all others.
	Properties []string
}

// A SpringCloudService is a running examples/spring-cloud-alibaba.
type SpringCloudService struct {
	*Service
	// Web is the host and port of its routes.
	Web string
	// Settings has the defaults filled in, so its Start runs the service again at the same addresses.
	Settings SpringCloud
}

// Start builds the example if need be, and runs it with all its files in dir. It does not wait for the service.
// A dir that was used before has the Nacos client's cache of that run. Each run has a new metric log.
func (c SpringCloud) Start(ctx context.Context, dir string) (*SpringCloudService, error) {
	jar, err := BuildProject(ctx, "examples/spring-cloud-alibaba", "shop.jar")
	if err != nil {
		return nil, err
	}
	ports, err := daemon.FreePorts(2)
	if err != nil {
		return nil, err
	}
	c.App, c.IP = cmp.Or(c.App, "shop"), cmp.Or(c.IP, "127.0.0.1")
	c.WebPort, c.CommandPort = cmp.Or(c.WebPort, ports[0]), cmp.Or(c.CommandPort, ports[1])
	hosts, err := writeHostsFile(dir)
	if err != nil {
		return nil, err
	}
	source := "nacos.address=" + c.Nacos
	if c.Nacos == "" {
		source = "spring.profiles.active=no-nacos"
	}
	service, err := jar.Start(dir, c.App, slices.Concat([]string{
		source, "spring.application.name=" + c.App, "spring.cloud.sentinel.transport.dashboard=" + c.Dashboard,
		"csp.sentinel.heartbeat.client.ip=" + c.IP, fmt.Sprint("csp.sentinel.api.port=", c.CommandPort),
		"server.address=" + c.IP, fmt.Sprint("server.port=", c.WebPort),
		// The Nacos client keeps its cache and logs in the home folder, and Tomcat its files in the temporary one.
		"user.home=" + dir, "java.io.tmpdir=" + dir, "jdk.net.hosts.file=" + hosts,
		// These only shorten the start.
		"spring.backgroundpreinitializer.ignore=true", "spring.main.banner-mode=off", "management.metrics.enable.all=false",
	}, c.Properties)...)
	if err != nil {
		return nil, err
	}
	return &SpringCloudService{Service: service, Web: net.JoinHostPort(c.IP, strconv.Itoa(c.WebPort)), Settings: c}, nil
}

// writeHostsFile returns a file that takes the place of DNS, which Spring Cloud would ask for the name of each network interface.
func writeHostsFile(dir string) (string, error) {
	name, err := os.Hostname()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "hosts")
	return path, os.WriteFile(path, []byte("127.0.0.1 "+name+" localhost\n"), 0o600)
}

// Ready waits until the web server answers. It asks for a page that Sentinel does not count.
func (s *SpringCloudService) Ready(ctx context.Context) error {
	return s.Await(ctx, func() error {
		status, err := s.Status(ctx, "/actuator/health")
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("its health check answers %d", status)
		}
		return err
	})
}

// Status makes one request, and returns the status of the reply.
func (s *SpringCloudService) Status(ctx context.Context, path string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Web+path, http.NoBody)
	if err != nil {
		return 0, err
	}
	// A new connection each time keeps Go from repeating a request, which Sentinel would count twice.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
