//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// output runs a program that must succeed.
func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Dir = dir
	printed, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, printed)
	}
	return string(printed)
}

// setting returns what follows a name at the start of a line, as in a unit or a Dockerfile.
func setting(t *testing.T, text, name string) string {
	t.Helper()
	found := regexp.MustCompile(`(?m)^`+name+`[= ](.*)$`).FindAllStringSubmatch(text, -1)
	if found == nil {
		t.Fatalf("there is no %s in:\n%s", name, text)
	}
	return found[len(found)-1][1]
}

// TestPackages builds what is committed, and not the working tree.
func TestPackages(t *testing.T) {
	onlyInFullRun(t)
	const version = "1.2.3-rc1"
	origin, err := filepath.Abs(repository)
	check(t, err)
	clone := filepath.Join(t.TempDir(), "clone")
	dist := filepath.Join(t.TempDir(), "dist")
	output(t, env.Dir, "git", "clone", "--quiet", "file://"+origin, clone)
	loadsOrders := func(s *site, binary, example string) {
		s.binary = binary
		s.configure(readText(s.t, example, "configs/examples/minimal.yaml"))
		s.expectDaemonLoads(s.start("stream", "-c", siteConfig), s.orders())
	}

	t.Run("clone", func(t *testing.T) {
		output(t, clone, "make", "build")
		loadsOrders(newSite(t), filepath.Join(clone, "bin/lakefeed"), clone)
	})

	output(t, clone, "make", "dist", "PLATFORMS=linux/"+runtime.GOARCH, "DIST_FLAGS=", "VERSION="+version)
	check(t, os.Rename(filepath.Join(clone, "dist"), dist))
	check(t, os.RemoveAll(clone))
	output(t, dist, "sha256sum", "--check", "SHA256SUMS")
	archive := "lakefeed_" + version + "_linux_" + runtime.GOARCH
	deb := filepath.Join(dist, "lakefeed_"+version+"_"+runtime.GOARCH+".deb")
	output(t, dist, "tar", "-xf", archive+".tar.gz")
	unpacked := filepath.Join(dist, archive)

	t.Run("archive", func(t *testing.T) {
		printed := output(t, unpacked, "./lakefeed", "version")
		if !strings.HasPrefix(printed, "lakefeed "+version+" ") {
			t.Errorf("the version is %s", printed)
		}
		output(t, unpacked, "bash", "-n", "completions/lakefeed.bash")
		loadsOrders(newSite(t), filepath.Join(unpacked, "lakefeed"), unpacked)
	})
	t.Run("deb", func(t *testing.T) {
		if printed := output(t, dist, "dpkg-deb", "--field", deb, "Version"); printed != "1.2.3~rc1\n" {
			t.Errorf("the version is %s", printed)
		}
		s := newSite(t)
		output(t, dist, "dpkg-deb", "--extract", deb, s.dir)
		runsAsItsUnitSays(s)
	})
	t.Run("image", func(t *testing.T) { runsAsTheDockerfileSays(newSite(t), filepath.Join(unpacked, "lakefeed")) })
}

// runsAsItsUnitSays plays systemd's part for an unpacked .deb, without the sandbox.
func runsAsItsUnitSays(s *site) {
	socket, err := net.ListenPacket("unixgram", filepath.Join(s.dir, "notify"))
	check(s.t, err)
	defer socket.Close()
	unit := readText(s.t, s.dir, "usr/lib/systemd/system/lakefeed.service")
	command := strings.Fields(setting(s.t, unit, "ExecStart"))
	s.binary = filepath.Join(s.dir, command[0])
	s.environment = []string{"NOTIFY_SOCKET=" + socket.LocalAddr().String(), "WATCHDOG_USEC=3000000"}
	s.configure(readText(s.t, s.dir, siteConfig))
	orders := s.orders()
	daemon := s.start(command[1:]...)

	check(s.t, socket.SetReadDeadline(time.Now().Add(waitLimit)))
	heard := ""
	message := make([]byte, 4096)
	for !strings.Contains(heard, "READY=1") || !strings.Contains(heard, "WATCHDOG=1") {
		n, _, err := socket.ReadFrom(message)
		heard += string(message[:max(n, 0)])
		if err != nil {
			s.t.Fatalf("systemd has heard only %q, and %s", heard, daemon)
		}
	}
	// A socket that nobody reads would fill up.
	go func() {
		for err := socket.SetReadDeadline(time.Time{}); err == nil; {
			_, _, err = socket.ReadFrom(make([]byte, 4096))
		}
	}()
	s.expectDaemonLoads(daemon, orders)
}

// runsAsTheDockerfileSays gives the binary the image's account and command, in a root folder with nothing else.
func runsAsTheDockerfileSays(s *site, binary string) {
	if os.Geteuid() != 0 {
		s.t.Skip("only root can change the root folder")
	}
	dockerfile := readText(s.t, repository, "deploy/Dockerfile")
	var entrypoint, args []string
	var account syscall.Credential
	check(s.t, json.Unmarshal([]byte(setting(s.t, dockerfile, "ENTRYPOINT")), &entrypoint))
	check(s.t, json.Unmarshal([]byte(setting(s.t, dockerfile, "CMD")), &args))
	_, err := fmt.Sscanf(setting(s.t, dockerfile, "USER"), "%d:%d", &account.Uid, &account.Gid)
	check(s.t, err)
	command := exec.Command(entrypoint[0], args...)
	command.Dir = setting(s.t, dockerfile, "WORKDIR")
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: s.dir, Credential: &account}

	s.configure(readText(s.t, repository, "deploy/compose/lakefeed.yaml"))
	output(s.t, s.dir, "install", "-D", binary, "."+entrypoint[0])
	output(s.t, s.dir, "install", "-d", "."+command.Dir)
	output(s.t, s.dir, "chmod", "-R", "a+rX", ".")
	s.expectDaemonLoads(s.launch(command), s.orders())
}
