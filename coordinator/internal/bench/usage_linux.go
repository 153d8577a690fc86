//go:build bench

// Package bench measures one coordinator under many agents, and holds what the benchmarks share.
package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process has used so far.
type Usage struct {
	// MiB is resident now, and PeakMiB is the most that ever was.
	MiB, PeakMiB float64
	CPU          time.Duration
	At           time.Time
}

// UsageOf asks the kernel about a process.
func UsageOf(tb testing.TB, pid int) Usage {
	// The id of a process's CPU clock, as clock_getcpuclockid(3) makes it. /proc counts only in ticks.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		tb.Fatalf("read the CPU time of process %d: %v", pid, err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		tb.Fatal(err)
	}
	mib := func(field string) (kib float64) {
		_, rest, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			tb.Fatalf("read %s of process %d: %v", field, pid, err)
		}
		return kib / 1024
	}
	return Usage{MiB: mib("VmRSS:"), PeakMiB: mib("VmHWM:"), CPU: time.Duration(cpu.Nano()), At: time.Now()}
}

// PercentSince is the share of one core that the process has used since an earlier reading.
func (u Usage) PercentSince(earlier Usage) float64 {
	return 100 * (u.CPU - earlier.CPU).Seconds() / u.At.Sub(earlier.At).Seconds()
}

// Target prints a row of the table that `make bench` ends with. A miss is a result, and fails no benchmark.
func Target(holds bool, format string, args ...any) {
	verdict := "MISSED"
	if holds {
		verdict = "met"
	}
	fmt.Printf("%-7s %s\n", verdict, fmt.Sprintf(format, args...))
}
