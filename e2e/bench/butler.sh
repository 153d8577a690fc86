#!/usr/bin/env bash
# A model of Butler's bootstrap (butler-bootstrap v0.5.2), up to Traefik: the programs that it runs, in its
# order and with its waits. docs/performance.md says where the two differ.
#
# Usage, on the lab's workstation: butler.sh KUBE_VIP_MANIFEST [SECONDS]
# SECONDS takes the place of every one of Butler's own pauses.
set -euo pipefail
export LC_ALL=C

readonly kube_vip=$1
readonly vm_poll=${2:-10} bootstrap_pause=${2:-10} requeue=${2:-5} cli_poll=${2:-5}
readonly name=demo vip=10.40.0.231 pool=10.40.0.240-10.40.0.250 image=image-5rs6d
readonly machines=("$name"-cp-{0,1,2} "$name"-worker-{0,1})
readonly began=$EPOCHREALTIME
declare -A address=()

say() { awk -v began="$began" -v now="$EPOCHREALTIME" -v text="$*" 'BEGIN { printf "[%6.1fs] %s\n", now - began, text }'; }
harvester() { command kubectl --kubeconfig ~/.butler/harvester-kubeconfig -n default "$@"; }

# Butler goes to the first control plane's own address, and does not check its certificate.
kubectl() { command kubectl --kubeconfig kubeconfig --insecure-skip-tls-verify --server "https://$first:6443" "$@"; }
helm() { command helm "$@" --kubeconfig kubeconfig --kube-insecure-skip-tls-verify --kube-apiserver "https://$first:6443"; }
talosctl() { command talosctl --talosconfig talosconfig --nodes "$first" --endpoints "$first" "$@"; }

# again PAUSE COMMAND...
again() {
	local pause=$1
	shift
	until "$@"; do sleep "$pause"; done
}

# reconcile PAUSE COMMAND...: the status write that ended the last step wakes the controller, so one retry is free.
reconcile() {
	"${@:2}" || again "$@"
	say "${*:2}"
}

# vm NAME STORAGE_CLASS. The claim has the VM's name, so that the lab gives it the delay of Furrow's VM of that name.
vm() {
	cat <<END
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $1, annotations: {harvesterhci.io/imageId: default/$image}}
spec: {accessModes: [ReadWriteMany], volumeMode: Block, storageClassName: $2, resources: {requests: {storage: 50Gi}}}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: $1, annotations: {harvesterhci.io/vmRunStrategy: Always}}
spec:
  runStrategy: Always
  template:
    metadata: {labels: {butler.butlerlabs.dev/managed-by: butler-provider-harvester}}
    spec:
      domain:
        cpu: {cores: 4, sockets: 1, threads: 1}
        memory: {guest: 8192Mi}
        resources: {limits: {cpu: "4", memory: 8192Mi}, requests: {cpu: 125m, memory: 8192Mi}}
        devices:
          disks: [{name: rootdisk, bootOrder: 1, disk: {bus: virtio}}]
          interfaces: [{name: default, bridge: {}}]
      networks: [{name: default, multus: {networkName: default/vlan40-workloads}}]
      volumes: [{name: rootdisk, persistentVolumeClaim: {claimName: $1}}]
END
}

create_vms() {
	local machine class
	class=$(harvester get virtualmachineimage "$image" -o 'jsonpath={.status.storageClassName}')
	for machine in "${machines[@]}"; do vm "$machine" "$class"; done | harvester create --validate=false -f -
}

all_have_addresses() {
	local machine ip
	while read -r machine ip; do
		[[ $ip == *.* ]] && address[$machine]=$ip
	done < <(harvester get vmi -o 'jsonpath={range .items[*]}{.metadata.name} {.status.interfaces[0].ipAddress}{"\n"}{end}')
	((${#address[@]} == ${#machines[@]}))
}

generate_configs() {
	local sans="$vip, $first, ${address[$name-cp-1]}, ${address[$name-cp-2]}"
	command talosctl gen config "$name" "https://$vip:6443" --with-docs=false --with-examples=false \
		--install-disk /dev/vda --talos-version v1.12.1 --kubernetes-version 1.34.3 \
		--config-patch 'cluster: {network: {podSubnets: [10.244.0.0/16], serviceSubnets: [10.96.0.0/12], cni: {name: none}}, proxy: {disabled: true}}' \
		--config-patch "machine: {certSANs: [$sans]}"
}

# One node after another. A round that got somewhere is followed by the next at once.
apply_configs() {
	local machine role left=("${machines[@]}") failed
	while ((${#left[@]})); do
		failed=()
		for machine in "${left[@]}"; do
			[[ $machine == *-cp-* ]] && role=controlplane || role=worker
			command talosctl apply-config --insecure --nodes "${address[$machine]}" --file "$role.yaml" || failed+=("$machine")
		done
		if ((${#failed[@]} == ${#left[@]})); then sleep "$requeue"; fi
		left=("${failed[@]}")
	done
}

fetch_kubeconfig() {
	talosctl kubeconfig --force --merge=false kubeconfig && sed -i /certificate-authority-data/d kubeconfig
}

privileged() {
	kubectl create namespace "$1" || true
	kubectl label namespace "$1" --overwrite pod-security.kubernetes.io/{enforce,warn,audit}{=privileged,-version=latest}
}

# chart RELEASE NAMESPACE REPOSITORY FLAG...
chart() {
	privileged "$2" || return
	command helm repo add "$1" "$3" || true
	command helm repo update || true
	helm upgrade --install "$1" "$1/$1" --namespace "$2" "${@:4}"
}

install_kube_vip() {
	privileged kube-system || true
	kubectl apply -f "$kube_vip"
}

install_cilium() {
	chart cilium kube-system https://helm.cilium.io/ --version 1.19.4 \
		--set ipam.mode=kubernetes,kubeProxyReplacement=true,k8sServiceHost=localhost,k8sServicePort=7445 \
		--set cgroup.autoMount.enabled=false,cgroup.hostRoot=/sys/fs/cgroup \
		--set 'securityContext.capabilities.ciliumAgent={CHOWN,KILL,NET_ADMIN,NET_RAW,IPC_LOCK,SYS_ADMIN,SYS_RESOURCE,DAC_OVERRIDE,FOWNER,SETGID,SETUID}' \
		--set 'securityContext.capabilities.cleanCiliumState={NET_ADMIN,SYS_ADMIN,SYS_RESOURCE}'
}

install_cert_manager() {
	chart cert-manager cert-manager https://charts.jetstack.io --version v1.20.2 --set crds.enabled=true --wait --timeout 5m
}

install_longhorn() {
	chart longhorn longhorn-system https://charts.longhorn.io --version 1.11.2 \
		--set defaultSettings.defaultReplicaCount=3,defaultSettings.defaultDataPath=/var/lib/longhorn
}

install_metallb() {
	chart metallb metallb-system https://metallb.github.io/metallb --version 0.15.3 --wait --timeout 5m || return
	kubectl -n metallb-system apply -f - <<END
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: default-pool}
spec: {addresses: [$pool]}
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: default}
spec: {ipAddressPools: [default-pool]}
END
}

install_traefik() {
	chart traefik traefik https://traefik.github.io/charts --version 40.2.0 \
		--set ingressClass.enabled=true,ingressClass.isDefaultClass=true,service.type=LoadBalancer --wait --timeout 5m
}

mkdir -p ~/butler
cd ~/butler
create_vms
again "$vm_poll" all_have_addresses
say "every VM has an address"
readonly first=${address[$name-cp-0]}
generate_configs
apply_configs
say "every node has its config"
again "$bootstrap_pause" talosctl bootstrap
say "etcd is bootstrapped"
reconcile "$bootstrap_pause" fetch_kubeconfig
for addon in kube_vip cilium cert_manager longhorn metallb traefik; do
	reconcile "$requeue" "install_$addon"
done
# The command line learns of it at its next poll.
sleep "$(awk -v began="$began" -v now="$EPOCHREALTIME" -v poll="$cli_poll" 'BEGIN { print poll - (now - began) % poll }')"
say Ready
