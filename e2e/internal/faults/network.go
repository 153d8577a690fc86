package faults

// Conditions of the site's network.
const (
	AddressTaken                   Name = "address-taken"
	HarvesterBlockedFromVLAN       Name = "harvester-blocked-from-vlan"
	HarvesterPortBlocked           Name = "harvester-port-blocked"
	HarvesterAway                  Name = "harvester-away"
	WorkstationBehindNAT           Name = "workstation-behind-nat"
	WorkstationAway                Name = "workstation-away"
	InternetBlockedFromVLAN        Name = "internet-blocked-from-vlan"
	InternetBlockedFromWorkstation Name = "internet-blocked-from-workstation"
	NoDHCPServer                   Name = "no-dhcp-server"
	DHCPReservation                Name = "dhcp-reservation"
	NoDHCP                         Name = "no-dhcp"
	NewLease                       Name = "new-lease"
	DNSDead                        Name = "dns-dead"
	NTPDead                        Name = "ntp-dead"
	Unplugged                      Name = "unplugged"
	CutFromWorkstation             Name = "cut-from-workstation"
	CutFromPeers                   Name = "cut-from-peers"
	EtcdPeerPortBlocked            Name = "etcd-peer-port-blocked"
	PortBlocked                    Name = "port-blocked"
	GratuitousARPFiltered          Name = "gratuitous-arp-filtered"
	MTUBlackHole                   Name = "mtu-black-hole"
)

func networkKinds() []Kind {
	return []Kind{
		{AddressTaken, "ADDRESS", "A stranger on the VLAN, 3c:ec:ef:40:00:99, holds the address and answers ARP for it."},
		{HarvesterBlockedFromVLAN, "", "The router drops what the VLAN sends to Harvester."},
		{HarvesterPortBlocked, "", "The router drops what anyone sends to Harvester's port 443."},
		{HarvesterAway, "", "Connections to Harvester are cut, and new ones refused. VMs keep running."},
		{WorkstationBehindNAT, "", "The workstation's address is translated, and connections to it are dropped."},
		{WorkstationAway, "", "The router drops everything to and from the workstation."},
		{InternetBlockedFromVLAN, "", "The router drops what the VLAN, but for spare, sends to the chart and image hosts."},
		{InternetBlockedFromWorkstation, "", "The router drops what the workstation sends to the chart and image hosts."},
		{NoDHCPServer, "", "The gateway serves no DHCP."},
		{DHCPReservation, "MAC@ADDRESS", "The gateway's DHCP server keeps that address for that MAC."},
		{NoDHCP, "VM", "DHCP requests are dropped."},
		{NewLease, "VM", "The DHCP server gives the VM another address when it next asks, which is within a minute. Clearing it gives the old one back."},
		{DNSDead, "VM", "Queries to the VLAN's resolver are dropped."},
		{NTPDead, "VM", "NTP requests are dropped."},
		{Unplugged, "VM", "The switch drops everything to and from the VM, which keeps running."},
		{CutFromWorkstation, "VM", "Nothing passes between the VM and the workstation's address."},
		{CutFromPeers, "VM", "Nothing passes between the VM and the rest of the VLAN, but for the gateway."},
		{EtcdPeerPortBlocked, "VM", "TCP to port 2380 is dropped, to and from the VM."},
		{PortBlocked, "PORT[@VM]", "TCP and UDP to that port of the VM is dropped."},
		{GratuitousARPFiltered, "VM", "Gratuitous ARP does not reach the VM; without a target, it reaches nobody."},
		{MTUBlackHole, "VM", "IP packets over 1400 bytes vanish between the VM and the rest of the VLAN."},
	}
}
