package access

import (
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestASocketIsItsUsersOnlyWhileItIsOpen(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	client, server := netip.MustParseAddrPort(conn.LocalAddr().String()), netip.MustParseAddrPort(l.Addr().String())

	asked, err1 := askKernel(client, server)
	read, err2 := readTable(client, server)
	if err1 != nil || err2 != nil || int(read.UID) != os.Geteuid() || read.Inode == 0 || asked.UID != read.UID || asked.Inode != read.Inode {
		t.Errorf("the kernel says %+v, %v, and the table %+v, %v", asked, err1, read, err2)
	}
	if err := checkOwner(client, server); err != nil {
		t.Errorf("our own socket: %v", err)
	}
	if err := checkOwner(server, netip.MustParseAddrPort("127.0.0.1:1")); err == nil {
		t.Error("our listener vouches for a client that has its port")
	}
	conn.Close()
	if err := checkOwner(client, server); err == nil {
		t.Error("a closed socket has an owner")
	}
}
