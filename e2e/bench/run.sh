#!/usr/bin/env bash
# Runs the benchmarks whose names match a regular expression, by default all, and ends with the table of targets.
set -euo pipefail
cd "$(dirname "$0")/../.."

log=$(mktemp)
trap 'rm -f "$log"' EXIT
packages=(./coordinator/internal/agentlink ./coordinator/internal/bench ./e2e/bench)
# No compiler may run beside a measurement.
go test -tags bench -run '^$' "${packages[@]}" >/dev/null
status=0
for package in "${packages[@]}"; do
	CI=true go test -tags bench -v -run '^$' -bench "${1:-.}" -benchtime 1x -timeout 3h "$package" | tee -a "$log" || status=$?
done

echo
grep -E '^(met|MISSED) ' "$log" || echo "No target was measured."
((status == 0)) || echo "A benchmark failed, so the table is not whole: see above."
exit "$status"
