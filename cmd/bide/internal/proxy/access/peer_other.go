//go:build !linux

package access

import (
	"net/netip"
	"os"
	"slices"

	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"
)

// checkOwner returns nil if the socket at client is that of a process of this user's.
func checkOwner(client, server netip.AddrPort) error {
	sockets, err := net.Connections("tcp")
	if err != nil {
		return err
	}
	i := slices.IndexFunc(sockets, func(s net.ConnectionStat) bool { return isAt(s.Laddr, client) && isAt(s.Raddr, server) })
	if i < 0 {
		return errStranger
	}
	owner, err := (&process.Process{Pid: sockets[i].Pid}).Username()
	if err != nil {
		return errStranger
	}
	self, err := (&process.Process{Pid: int32(os.Getpid())}).Username()
	if err != nil || owner != self {
		return errStranger
	}
	return nil
}

func isAt(end net.Addr, address netip.AddrPort) bool {
	ip, err := netip.ParseAddr(end.IP)
	return err == nil && ip.Unmap() == address.Addr() && end.Port == uint32(address.Port())
}
