package access

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// checkOwner returns nil if the socket at client is that of this user, or of root, who could
// read the credential anyway. apt, which only root runs, downloads as _apt.
func checkOwner(client, server netip.AddrPort) error {
	s, err := askKernel(client, server)
	if err != nil { // gVisor and WSL 1 have only the table
		s, err = readTable(client, server)
	}
	// A socket that its process has closed has no inode, and passes for root's.
	if err != nil || s.Inode == 0 || s.State == unix.BPF_TCP_LISTEN {
		return errors.New("the client is no process of this machine's")
	}
	if s.UID == 0 || int(s.UID) == os.Geteuid() {
		return nil
	}
	if apt, err := user.Lookup("_apt"); err == nil && apt.Uid == strconv.Itoa(int(s.UID)) {
		return nil
	}
	return errStranger
}

// These are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg of sock_diag(7).
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	question struct {
		unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	socket struct {
		unix.NlMsghdr
		Family, State uint8
		_             [2]byte
		ID            socketID
		_             [3]uint32
		UID, Inode    uint32
	}
)

// askKernel looks one socket up, in a time that does not grow with their number.
func askKernel(client, server netip.AddrPort) (s socket, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return s, err
	}
	defer unix.Close(fd)

	const anyCookie, anyState = 1<<64 - 1, 1<<32 - 1
	q := question{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anyState, ID: socketID{Cookie: anyCookie}}
	q.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if client.Addr().Is4() {
		q.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(q.ID.SourcePort[:], client.Port())
	binary.BigEndian.PutUint16(q.ID.DestinationPort[:], server.Port())
	copy(q.ID.Source[:], client.Addr().AsSlice())
	copy(q.ID.Destination[:], server.Addr().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, q) // its size is fixed
	if _, err := unix.Write(fd, message); err != nil {
		return s, err
	}

	answer := make([]byte, os.Getpagesize())
	if _, _, err := unix.Recvfrom(fd, answer, unix.MSG_DONTWAIT); err != nil {
		return s, err
	}
	if _, err := binary.Decode(answer, binary.NativeEndian, &s); err != nil || s.Type != unix.SOCK_DIAG_BY_FAMILY {
		return s, os.ErrNotExist
	}
	return s, nil
}

// readTable finds a socket in the lists of proc_net(5).
func readTable(client, server netip.AddrPort) (s socket, err error) {
	for table, spell := range map[string]func(netip.Addr) netip.Addr{"tcp": netip.Addr.Unmap, "tcp6": as16} {
		text, _ := os.ReadFile("/proc/net/" + table) // there may be no IPv6
		ends := fmt.Sprintf(": %s %s ", inTable(spell(client.Addr()), client.Port()), inTable(spell(server.Addr()), server.Port()))
		if _, row, ok := strings.Cut(string(text), ends); ok {
			var other string
			_, err := fmt.Sscanf(row, "%x %s %s %s %d %s %d", &s.State, &other, &other, &other, &s.UID, &other, &s.Inode)
			return s, err
		}
	}
	return s, os.ErrNotExist
}

func as16(ip netip.Addr) netip.Addr { return netip.AddrFrom16(ip.As16()) }

func inTable(ip netip.Addr, port uint16) (text string) {
	const wordSize = 4
	for word := range slices.Chunk(ip.AsSlice(), wordSize) {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, port)
}
