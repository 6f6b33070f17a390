package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const root = "github.com/retrykit/retrykit"

// checkInstall installs each module from a git URL, and the root from a module zip.
// A cache of its own keeps these versions out of the real one.
func checkInstall(repo, tmp string) error {
	settings, err := in(".").run("go", "env", "GOMODCACHE", "GOPROXY")
	if err != nil {
		return err
	}
	cache, proxies, _ := strings.Cut(settings, "\n")
	others := fileURL(cache, "cache", "download") + "," + proxies
	env := func(more ...string) []string {
		return append(more, "GOMODCACHE="+filepath.Join(tmp, "cache"), "GOFLAGS=-modcacherw -trimpath", "GOWORK=off", "GIT_ALLOW_PROTOCOL=file")
	}

	remote, proxy := filepath.Join(tmp, "remote.git"), filepath.Join(tmp, "proxy")
	if _, err := in(repo).runAll(
		[]string{"git", "init", "--quiet", "--bare", "--initial-branch=main", remote},
		[]string{"git", "push", "--quiet", "--tags", remote, "HEAD:refs/heads/main"},
	); err != nil {
		return err
	}
	const zipVersion = "v0.0.1-check"
	if err := writeProxy(repo, proxy, module.Version{Path: root, Version: zipVersion}); err != nil {
		return err
	}

	fromGit := env("GOPROXY="+others, "GOPRIVATE="+path.Dir(root), "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url."+fileURL(remote)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+root)
	fromZip := env("GOPROXY="+fileURL(proxy)+","+others, "GONOSUMDB="+root, "GOPRIVATE=", "GONOPROXY=none")
	return errors.Join(
		install(tmp, root, "main", fromGit),
		install(tmp, root+"/retry/retrygrpc", "main", fromGit),
		install(tmp, root+"/retry/retryotel", "main", fromGit),
		install(tmp, root+"/retry/retryriver", "main", fromGit),
		install(tmp, root, zipVersion, fromZip),
		checkNoUpgrades(tmp, fromGit),
		checkVet(repo, tmp, fromGit),
	)
}

func fileURL(elems ...string) string { return "file://" + filepath.ToSlash(filepath.Join(elems...)) }

var isHeavy = regexp.MustCompile("grpc|opentelemetry|riverqueue").MatchString

// install gets one module into an empty one, and runs its program in testdata.
func install(tmp, mod, version string, env []string) error {
	dir := filepath.Join(tmp, path.Base(mod)+"-"+version)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", path.Base(mod)))); err != nil {
		return err
	}
	pkg := mod
	if mod == root {
		pkg += "/retry"
	}
	user := in(dir, env...)
	out, err := user.runAll(
		[]string{"go", "mod", "init", "user"},
		[]string{"go", "get", pkg + "@" + version},
		[]string{"go", "run", "."},
	)
	if err != nil {
		return err
	}
	modules, err := user.run("go", "list", "-m", "all")
	if mod == root && isHeavy(modules) {
		return fmt.Errorf("the root module brings in:\n%s", modules)
	}
	fmt.Printf("%s@%s: %s\n", pkg, version, out)
	return err
}

// checkNoUpgrades adds the root module to one whose requirements are from early 2023.
func checkNoUpgrades(tmp string, env []string) error {
	dir := filepath.Join(tmp, "from2023")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	user := in(dir, env...)
	before, err := user.runAll(
		[]string{"go", "mod", "init", "user"},
		[]string{"go", "get", "golang.org/x/tools@v0.6.0"}, // which requires x/mod, x/net, x/sync and x/sys
		[]string{"go", "list", "-m", "all"},
	)
	if err != nil {
		return err
	}
	after, err := user.runAll([]string{"go", "get", root + "/retry@main"}, []string{"go", "list", "-m", "all"})
	for line := range strings.Lines(before + "\n") {
		if !strings.Contains(after+"\n", line) {
			err = errors.Join(err, fmt.Errorf("adding the root module upgrades %s", line))
		}
	}
	return err
}

// writeProxy makes dir a module proxy that serves the last commit as v.
func writeProxy(repo, dir string, v module.Version) error {
	var archive bytes.Buffer
	if err := zip.CreateFromVCS(&archive, v, repo, "HEAD", ""); err != nil {
		return err
	}
	goMod, err := in(repo).run("git", "show", "HEAD:go.mod")
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, v.Path, "@v")
	file := filepath.Join(dir, v.Version)
	return errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(file+".info", fmt.Appendf(nil, `{"Version": %q}`, v.Version), 0o600),
		os.WriteFile(file+".mod", []byte(goMod+"\n"), 0o600),
		os.WriteFile(file+".zip", archive.Bytes(), 0o600),
	)
}
