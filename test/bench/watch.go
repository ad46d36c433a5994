//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"lakefeed/test/rig"
)

// watch measures a process that has just started until it exits, so the sample includes its start-up.
func watch(process *rig.Process) (sample, error) {
	var s sample
	started := time.Now()
	for process.Running() && time.Since(started) < runTimeout {
		if peak, err := process.PeakRSS(); err == nil { // PeakRSS fails once the process is exiting
			s.peakRSS = max(s.peakRSS, peak)
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.wall = time.Since(started)
	status, err := process.Wait(time.Second)
	if err != nil || status != 0 {
		return s, fmt.Errorf("%s", process)
	}
	s.cpu, err = process.CPU()
	return s, err
}

// watchPeer measures a peer that times itself, to leave out its start-up.
// The peer prints "cost", then its wall and CPU time in nanoseconds.
func watchPeer(process *rig.Process) (sample, error) {
	s, err := watch(process)
	if err != nil {
		return s, err
	}
	_, cost, _ := strings.Cut(process.Log(), "cost ")
	if _, err := fmt.Sscan(cost, &s.wall, &s.cpu); err != nil {
		return s, fmt.Errorf("no closing figures: %s", process)
	}
	return s, nil
}

// measureWhileBusy measures a process until done. It leaves out the intervals in which the process idles.
// Kafka Connect's sink cannot be told that the topic has ended, so it waits for its commit timer, and that wait says
// nothing about its speed.
func measureWhileBusy(process *rig.Process, done func() (bool, error)) (sample, error) {
	const (
		interval          = 200 * time.Millisecond
		intervalsPerCheck = 5
		busyShareOfCore   = 0.25
	)
	var s sample
	lastCPU, err := process.CPU()
	if err != nil {
		return s, err
	}
	last := time.Now()
	deadline := last.Add(runTimeout)
	finished := false
	for count := 1; !finished; count++ {
		if !process.Running() || last.After(deadline) {
			return s, fmt.Errorf("the run did not finish: %s", process)
		}
		time.Sleep(interval)
		cpu, err := process.CPU()
		if err != nil {
			return s, err
		}
		now := time.Now()
		wall := now.Sub(last)
		used := cpu - lastCPU
		if used.Seconds() > busyShareOfCore*wall.Seconds() {
			s.wall += wall
			s.cpu += used
		}
		last = now
		lastCPU = cpu
		if count%intervalsPerCheck == 0 {
			finished, err = done()
			if err != nil {
				return s, err
			}
		}
	}
	s.peakRSS, err = process.PeakRSS()
	return s, err
}
