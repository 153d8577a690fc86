// Package bench measures whole runs in the lab, against the targets in docs/performance.md. The benchmarks
// have the build tag bench. A missed target is a result, and fails none of them.
package bench
