//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a child that logs to a file and never outlives this program.
type Process struct {
	LogPath string
	command *exec.Cmd
	ended   chan struct{}
}

// Start runs command with its stderr, and its stdout unless that is set, going to a new file in dir.
func Start(dir, name string, command *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child has its own descriptor
	command.Stderr = log
	if command.Stdout == nil {
		command.Stdout = log
	}
	command.Env = append(isolatedEnviron(), command.Env...)
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Setpgid = true
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{LogPath: log.Name(), command: command, ended: make(chan struct{})}
	go func() {
		_ = command.Wait() // the outcome is kept in ProcessState
		close(p.ended)
	}()
	return p, nil
}

// isolatedEnviron keeps children away from the developer's AWS account and Spark, and from metadata services.
func isolatedEnviron() []string {
	env := []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "AWS_") && !strings.HasPrefix(entry, "SPARK_") {
			env = append(env, entry)
		}
	}
	return env
}

// Running reports whether the process has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal syscall.Signal) error { return p.command.Process.Signal(signal) }

// Kill is kill -9 for the process and its children. It returns once the process is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) // fails only if it has just ended
		<-p.ended
	}
}

// Wait returns the exit status. A process that is still running after the timeout is killed, and that is an error.
func (p *Process) Wait(timeout time.Duration) (int, error) {
	select {
	case <-p.ended:
		return p.command.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		err := fmt.Errorf("after %s, %s", timeout, p)
		p.Kill()
		return -1, err
	}
}

// Log is what the process has logged so far.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// String gives the state of the process and the end of its log.
func (p *Process) String() string {
	state := "is still running"
	if !p.Running() {
		state = "ended with " + p.command.ProcessState.String()
	}
	log := p.Log()
	return fmt.Sprintf("%s %s; its log ends:\n%s", filepath.Base(p.LogPath), state, log[max(0, len(log)-3000):])
}

// CPU is the user and system time that the process has used so far.
func (p *Process) CPU() (time.Duration, error) {
	if !p.Running() {
		return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime(), nil
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	const userField, tick = 11, 10 * time.Millisecond // counted from after the name; see proc(5)
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	return (user + system) * tick, err
}

// PeakRSS is the most resident memory, in bytes, that a running process has had. The figure that the kernel reports
// at exit is of no use, because it starts from the parent's.
func (p *Process) PeakRSS() (int64, error) { return p.memory("VmHWM:") }

// RSS is the resident memory, in bytes, of a running process.
func (p *Process) RSS() (int64, error) { return p.memory("VmRSS:") }

func (p *Process) memory(field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field)
	number, _, _ := strings.Cut(rest, "kB")
	kibibytes, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	return kibibytes << 10, err
}
