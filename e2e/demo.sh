#!/usr/bin/env bash
# Builds the example HA cluster in a fresh lab, shows it, and cleans up. With KEEP=1 the lab stays.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/bin:$PATH"

furrow-lab check
dir=$(mktemp -d "${TMPDIR:-/tmp}/furrow-demo.XXXXXX")

finish() {
	if [ -z "${KEEP:-}" ] || [ "$KEEP" = 0 ]; then
		furrow-lab down --dir "$dir" && rm -rf "$dir"
		return
	fi
	cat <<-EOF

		The lab is still running. To explore it, and then to end it:
		  bin/furrow-lab exec --dir $dir -- env PATH="\$PWD/bin:\$PATH" KUBECONFIG=$dir/home/demo.kubeconfig bash
		  bin/furrow-lab down --dir $dir
	EOF
}
trap finish EXIT

show() {
	printf '\n$ %s\n' "$*"
	furrow-lab exec --dir "$dir" -- env -u FURROW_HOME KUBECONFIG="$dir/home/demo.kubeconfig" "$@"
}

furrow-lab up --dir "$dir" >/dev/null
show furrow up -f manifests/examples/ha.yaml --timeout 15m
furrow-lab exec --dir "$dir" -- env -u FURROW_HOME furrow kubeconfig demo >"$dir/home/demo.kubeconfig"
show kubectl get nodes
show helm list -A
show kubectl get furrowclusters -n furrow-system
show furrow status demo
