#!/usr/bin/env bash
# Gets the programs that the lab, the linters and the monitoring tests run. Works with the bash 3.2 of macOS.
set -euo pipefail

usage() {
	cat <<'END'
Usage: e2e/tools.sh [lab|lint|monitoring|upgrade|backup|bench]...    (default: lab)

A program that is already in the tools directory or on PATH at a suitable version is left alone.
The rest come from Debian or conda-forge, else from their makers' releases, checked against the
published checksums. The tools directory is ${XDG_CACHE_HOME:-~/.cache}/furrow/tools/bin.
The group upgrade is an older Kubernetes for the lab to upgrade from, which is kept beside that directory.

  FURROW_TOOLS_SOURCES  the sources to try, in order (default: "debian conda releases")
  FURROW_TOOLS_MIRROR   fetch a release's https://HOST/PATH from $FURROW_TOOLS_MIRROR/HOST/PATH
END
}

readonly kubernetes=1.34.3 older_kubernetes=1.33.4 talos=1.12.6 golangci=2.12.2
# These are for downloads only: an installed program of another version will do.
readonly helm=3.19.0 buf=1.66.0 containerd=1.7.27 runc=1.3.3 cni=1.6.2 prometheus=3.5.0 alertmanager=0.28.1
readonly older_programs="kube-apiserver kube-controller-manager kube-scheduler kubelet"

say() { echo "tools: $*" >&2; }
have() { command -v "$1" >/dev/null; }

programs_of() {
	case $1 in
	lab) echo kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl talosctl helm \
		containerd containerd-shim-runc-v2 runc cni-plugins nft dnsmasq ip newuidmap newgidmap curl pgrep ;;
	lint) echo golangci-lint buf ;;
	monitoring) echo prometheus promtool prometheus-alertmanager chromium ;;
	backup) echo weed ;;
	bench) echo prometheus-node-exporter ;;
	upgrade) echo older-kubernetes ;;
	*) return 1 ;;
	esac
}

# --- What is installed

# suitable PROGRAM FILE: whether the file is a version that will do.
suitable() {
	case $1 in
	kubectl) [[ $("$2" version --client) =~ v$kubernetes([^0-9]|$) ]] ;;
	kube*) [[ $("$2" --version) =~ v$kubernetes([^0-9]|$) ]] ;;
	talosctl) [[ $("$2" version --client) == *v${talos%.*}.* ]] ;;
	helm) [[ $("$2" version --short) == v3.* ]] ;;
	buf) [[ $("$2" --version) == 1.* ]] ;;
	# conda-forge's build calls itself "(devel)", so its version is in the environment's records only.
	golangci-lint) [[ $("$2" --version) == *"version $golangci "* ]] ||
		compgen -G "$(dirname "$(readlink -f "$2")")/../conda-meta/golangci-lint-$golangci-*.json" >/dev/null ;;
	esac 2>/dev/null </dev/null
}

# present PROGRAM: whether a suitable one is installed. It gets a link in the tools directory, which is searched
# first, if it would otherwise be missed or hidden by an unsuitable one.
present() {
	local dir dirs hidden=
	if [[ $1 == cni-plugins ]]; then
		for dir in /usr/lib/cni /opt/cni/bin "$bin"; do
			[[ -x $dir/ptp && -x $dir/host-local && -x $dir/loopback ]] && return 0
		done
		return 1
	fi
	if [[ $1 == older-kubernetes ]]; then
		for dir in $older_programs; do
			[[ -x $older/bin/$dir ]] || return 1
		done
		return 0
	fi
	IFS=: read -ra dirs <<<"$bin:$PATH:/usr/sbin:/sbin"
	for dir in "${dirs[@]}"; do
		[[ $dir == /* && -f $dir/$1 && -x $dir/$1 ]] || continue
		if ! suitable "$1" "$dir/$1"; then
			hidden=yes
			continue
		fi
		if [[ $hidden || :$bin:$PATH: != *:"$dir":* ]]; then
			ln -sf "$dir/$1" "$bin/$1" || return 1
		fi
		return 0
	done
	return 1
}

absent_among() {
	local program
	for program; do
		present "$program" || printf '%s ' "$program"
	done
}

# packages_by TABLE PROGRAM...: the packages that the function TABLE gives for the programs, once each.
packages_by() {
	local table=$1 program
	shift
	for program; do "$table" "$program"; done | tr ' ' '\n' | sort -u
}

# --- Debian

debian_package() {
	case $1 in
	containerd*) echo containerd ;;
	cni-plugins) echo containernetworking-plugins ;;
	nft) echo nftables ;;
	dnsmasq) echo dnsmasq-base ;;
	ip) echo iproute2 ;;
	new[ug]idmap) echo uidmap ;;
	pgrep) echo procps ;;
	promtool) echo prometheus promtool ;; # a package of its own only in newer releases
	curl | runc | prometheus | prometheus-alertmanager | prometheus-node-exporter | chromium) echo "$1" ;;
	esac
}

from_debian() {
	local package wanted available=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	wanted=$(packages_by debian_package "$@")
	have apt-get && [[ $wanted ]] || return 0
	if ((EUID != 0)); then
		if ! have sudo || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
			say "Debian's packages need root, and sudo is missing or refused"
			return 0
		fi
		apt=(sudo "${apt[@]}")
	fi
	"${apt[@]}" update >&2 || say "apt-get update failed; going on with the lists as they are"
	for package in $wanted; do
		[[ $(LC_ALL=C apt-cache policy "$package") =~ Candidate:\ [0-9] ]] && available+=("$package")
	done
	((${#available[@]})) || return 0
	say "installing with apt-get (Debian may also start their services): ${available[*]}"
	"${apt[@]}" install -y --no-install-recommends --no-remove "${available[@]}" >/dev/null
}

# --- conda-forge

conda_package() {
	case $1 in
	kube-apiserver | kube-controller-manager | kube-scheduler) echo "kubernetes-server=$kubernetes" ;;
	kubelet | kube-proxy) echo "kubernetes-node=$kubernetes" ;;
	kubectl) echo "kubernetes-client=$kubernetes" ;;
	talosctl) echo "talosctl=$talos" ;;
	helm) echo "kubernetes-helm<4" ;;
	golangci-lint) echo "golangci-lint=$golangci" ;;
	buf) echo "buf<2" ;;
	weed) echo seaweedfs ;;
	esac
}

# conda_install PREFIX PACKAGE...
conda_install() {
	local client prefix=$1 verb=create
	shift
	client=$(type -P micromamba || type -P mamba || type -P conda) && (($#)) || return 0
	[[ -d $prefix/conda-meta ]] && verb=install
	say "installing from conda-forge: $*"
	"$client" "$verb" -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2
}

from_conda() {
	local program packages prefix=$root/conda
	if [[ " $* " == *" older-kubernetes "* ]]; then
		conda_install "$older" "kubernetes-server=$older_kubernetes" "kubernetes-node=$older_kubernetes" || say "installing Kubernetes $older_kubernetes failed"
	fi
	read -ra packages <<<"$(packages_by conda_package "$@" | tr '\n' ' ')"
	((${#packages[@]})) || return 0
	conda_install "$prefix" "${packages[@]}" || return 1
	for program; do
		if [[ $(conda_package "$program") && -x $prefix/bin/$program ]]; then
			ln -sf "$prefix/bin/$program" "$bin/$program" || return 1
		fi
	done
}

# --- The makers' releases

# release PROGRAM prints the URL of the directory, the file in it, the file's checksum list, and what to take
# from the file, each as MEMBER or MEMBER=NAME. It prints nothing for a program without a release.
release() {
	local file hub=https://github.com
	case $1 in
	kube*) echo "https://dl.k8s.io/release/v$kubernetes/bin/$os/$arch $1 $1.sha256 $1" ;;
	talosctl) echo "$hub/siderolabs/talos/releases/download/v$talos talosctl-$os-$arch sha256sum.txt talosctl-$os-$arch=talosctl" ;;
	helm) file=helm-v$helm-$os-$arch.tar.gz
		echo "https://get.helm.sh $file $file.sha256sum $os-$arch/helm" ;;
	containerd*) file=containerd-$containerd-$os-$arch.tar.gz
		echo "$hub/containerd/containerd/releases/download/v$containerd $file $file.sha256sum bin/containerd bin/containerd-shim-runc-v2 bin/ctr" ;;
	runc) echo "$hub/opencontainers/runc/releases/download/v$runc runc.$arch runc.sha256sum runc.$arch=runc" ;;
	cni-plugins) file=cni-plugins-$os-$arch-v$cni.tgz
		echo "$hub/containernetworking/plugins/releases/download/v$cni $file $file.sha256 ptp host-local loopback" ;;
	golangci-lint) file=golangci-lint-$golangci-$os-$arch
		echo "$hub/golangci/golangci-lint/releases/download/v$golangci $file.tar.gz golangci-lint-$golangci-checksums.txt $file/golangci-lint" ;;
	buf) file=buf-$(uname -s)-$(uname -m)
		echo "$hub/bufbuild/buf/releases/download/v$buf $file sha256.txt $file=buf" ;;
	prometheus | promtool) file=prometheus-$prometheus.$os-$arch
		echo "$hub/prometheus/prometheus/releases/download/v$prometheus $file.tar.gz sha256sums.txt $file/prometheus $file/promtool" ;;
	prometheus-alertmanager) file=alertmanager-$alertmanager.$os-$arch
		echo "$hub/prometheus/alertmanager/releases/download/v$alertmanager $file.tar.gz sha256sums.txt $file/alertmanager=$1" ;;
	esac
}

# download URL FILE
download() {
	local url=$1
	[[ ${FURROW_TOOLS_MIRROR:-} ]] && url=${FURROW_TOOLS_MIRROR%/}/${1#https://}
	if have curl; then
		curl -fsSL --retry 2 --connect-timeout 20 --speed-limit 1024 --speed-time 60 --proto-redir =https -o "$2" "$url"
	else
		wget -q --tries 3 --timeout 60 -O "$2" "$url"
	fi || {
		say "cannot download $url"
		return 1
	}
}

# verify DIR FILE: checks DIR/FILE against DIR/sums, which holds "HASH NAME" lines or one bare hash.
verify() {
	local want got
	want=$(awk -v name="$2" 'length($1) == 64 && (NF == 1 || $2 == name || $2 == "*" name) { print $1; exit }' "$1/sums")
	got=$(if have sha256sum; then sha256sum; else shasum -a 256; fi <"$1/$2")
	[[ $want && $want == "${got%% *}" ]] && return 0
	say "not installing $2: its checksum is ${got%% *}, but the published one is ${want:-missing}"
	return 1
}

install_release() {
	local url=$1 file=$2 sums=$3 dir member name
	shift 3
	say "downloading $file"
	dir=$(mktemp -d "$scratch/XXXXXX") &&
		download "$url/$sums" "$dir/sums" && download "$url/$file" "$dir/$file" && verify "$dir" "$file" || return 1
	if [[ $file == *.tar.gz || $file == *.tgz ]]; then
		tar -xzf "$dir/$file" -C "$dir" --no-same-owner || return 1
	fi
	for member; do
		name=${member#*=}
		chmod 755 "$dir/${member%=*}" && mv -f "$dir/${member%=*}" "$bin/${name##*/}" || return 1
	done
}

from_releases() {
	local program words
	if ! have curl && ! have wget; then
		say "downloads need curl or wget"
		return 0
	fi
	if [[ " $* " == *" older-kubernetes "* ]] && mkdir -p "$older/bin"; then
		for program in $older_programs; do
			bin=$older/bin install_release "https://dl.k8s.io/release/v$older_kubernetes/bin/$os/$arch" "$program" "$program.sha256" "$program" || break
		done
	fi
	for program; do
		read -ra words <<<"$(release "$program")"
		if ((${#words[@]})) && ! present "$program"; then
			install_release "${words[@]}" || true # what stays missing is reported at the end
		fi
	done
}

# ---

report_missing() {
	local program package
	say "still missing; install these and put them on PATH, then run this again:"
	for program; do
		if [[ $program == older-kubernetes ]]; then
			echo "  $older_programs, of Kubernetes $older_kubernetes (these go in $older/bin)"
		elif package=$(debian_package "$program") && [[ $package ]]; then
			echo "  $program (in Debian: ${package%% *})"
		else
			echo "  $program (in conda-forge: $(conda_package "$program"))"
		fi
	done >&2
}

main() {
	local group source programs missing=() status=0
	case ${1:-} in -h | --help) usage && return ;; esac
	os=$(uname -s | tr '[:upper:]' '[:lower:]')
	arch=$(uname -m | sed -e s/x86_64/amd64/ -e s/aarch64/arm64/)
	root=${XDG_CACHE_HOME:-$HOME/.cache}/furrow/tools
	[[ $root == /* ]] || root=$PWD/$root
	bin=$root/bin older=$root/kubernetes-$older_kubernetes
	for group in "${@:-lab}"; do
		programs=$(programs_of "$group") || { say "no group '$group'" && usage >&2 && return 2; }
		if [[ ($group == lab || $group == upgrade) && $os != linux ]]; then
			say "the lab needs Linux, for its namespaces, kubelet and containerd; run it in a Linux VM"
			status=1
			continue
		fi
		read -ra missing <<<"${missing[*]:-} $programs"
	done

	mkdir -p "$bin"
	if have flock; then
		exec 9>"$root/lock"
		flock -n 9 || { say "waiting for another run" && flock 9; }
	fi
	scratch=$(mktemp -d "$root/download.XXXXXX") # beside bin, so that a program appears whole or not at all
	trap 'rm -rf "$scratch"' EXIT

	((${#missing[@]})) && read -ra missing <<<"$(absent_among "${missing[@]}")"
	for source in ${FURROW_TOOLS_SOURCES:-debian conda releases}; do
		have "from_$source" || { say "no source '$source' in FURROW_TOOLS_SOURCES" && usage >&2 && return 2; }
		((${#missing[@]})) || continue
		"from_$source" "${missing[@]}" 9>&- || say "installing from $source failed"
		read -ra missing <<<"$(absent_among "${missing[@]}")"
	done
	if ((${#missing[@]})); then
		report_missing "${missing[@]}"
		return 1
	fi
	((status)) || say "${*:-lab}: all present, on PATH or in $bin"
	return "$status"
}

main "$@"
