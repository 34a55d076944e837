package javaservice

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/singleflight"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// Build makes the example. Properties are Maven's, such as "sentinel.version=1.6.3".
func Build(ctx context.Context, properties ...string) (Jar, error) {
	return BuildProject(ctx, "examples/java-service", "java-service.jar", properties...)
}

// BuildWithModules makes a service that has every kind of rules.
func BuildWithModules(ctx context.Context, properties ...string) (Jar, error) {
	return BuildProject(ctx, "internal/test/testbed/javaservice/modules", "java-service.jar", properties...)
}

// BuildWithSpring makes a Spring Boot service whose web server is its command port. The commands
// are Sentinel's, but its spring-mvc transport is a stand-in. It sends no heartbeats.
func BuildWithSpring(ctx context.Context) (Jar, error) {
	return BuildProject(ctx, "internal/test/testbed/javaservice/spring", "java-service.jar")
}

// BuildTransport makes Muster's jar.
func BuildTransport(ctx context.Context) (Jar, error) {
	return BuildProject(ctx, "transport/java", "muster-transport.jar")
}

var building singleflight.Group

// BuildProject packages a copy of the Maven project in a folder of the checkout, and returns the named jar.
// The result is kept in daemon.ToolsDir under a digest of the project's files and the properties.
func BuildProject(ctx context.Context, project, jar string, properties ...string) (Jar, error) {
	if err := daemon.RefuseIfShort(); err != nil {
		return "", err
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return "", fmt.Errorf("mvn is %w", daemon.ErrNotInstalled)
	}
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	source := os.DirFS(filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), project))
	key, err := digest(source, properties)
	if err != nil {
		return "", err
	}
	home := filepath.Join(daemon.ToolsDir(), "java-"+key)
	_, err, _ = building.Do(home, func() (any, error) { return nil, packageOnce(context.WithoutCancel(ctx), source, home, properties) })
	if err != nil {
		return "", fmt.Errorf("build %s: %w", project, err)
	}
	return Jar(filepath.Join(home, "target", jar)), nil
}

func digest(source fs.FS, properties []string) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", properties)
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == "target":
			return fs.SkipDir
		case err != nil || entry.IsDir():
			return err
		}
		content, err := fs.ReadFile(source, path)
		fmt.Fprintf(hash, "%q %q", path, content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), err
}

// packageOnce moves the finished build to home, so that another process never sees half of one.
func packageOnce(ctx context.Context, source fs.FS, home string, properties []string) error {
	if _, err := os.Stat(home); err == nil {
		return nil
	}
	dir, err := os.MkdirTemp(filepath.Dir(home), "building-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, source); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", append(defines(properties), "--batch-mode", "--quiet", "package")...)
	maven.Dir, maven.Env = dir, append(os.Environ(), "MAVEN_OPTS="+strings.Join(daemon.QuickJVM, " ")+" "+os.Getenv("MAVEN_OPTS"))
	if err := os.RemoveAll(filepath.Join(dir, "target")); err != nil {
		return err
	}
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Rename(dir, home); !os.IsExist(err) { // another process may have been first
		return err
	}
	return nil
}
