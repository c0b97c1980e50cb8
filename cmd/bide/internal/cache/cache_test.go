package cache_test

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func key(group, name string) cache.Key {
	g, n := sha256.Sum256([]byte(group)), sha256.Sum256([]byte(name))
	return cache.Key{Group: [16]byte(g[:]), Name: [16]byte(n[:])}
}

func noise(seed byte, size int) []byte {
	return must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{seed}), int64(size))))
}

// open fails the test at any fault.
func open(tb testing.TB, dir string, limit int64) *cache.Dir {
	return must(cache.Open(dir, limit, func(err error) { tb.Error(err) }))
}

func put(d *cache.Dir, k cache.Key, head string, body []byte) {
	w := d.Create(k)
	defer w.Close()
	must(w.Write(body))
	must(0, w.Commit("label", []byte(head)))
}

func get(d *cache.Dir, k cache.Key) (head string, body []byte, ok bool) {
	e := d.Get(k)
	if e == nil {
		return "", nil, false
	}
	r, err := e.Open()
	if err != nil {
		return "", nil, false
	}
	defer r.Close()
	return string(e.Head), must(io.ReadAll(r)), true
}

func entries(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "v1", "??", "*"))) }

// bytesIn counts every file under dir.
func bytesIn(dir string) (n int64) {
	must(0, filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			n += must(d.Info()).Size()
		}
		return err
	}))
	return n
}

func TestEntriesOutliveARestartAndACopy(t *testing.T) {
	dir, restored := t.TempDir(), t.TempDir()
	sizes := []int{0, 1, 8<<10 - 32, 8 << 10, 128<<10 - 32, 128 << 10, 300 << 10}
	d := open(t, dir, 1<<20)
	for _, size := range sizes {
		put(d, key("a", fmt.Sprint(size)), "head", noise(1, size))
	}
	d.Close()
	must(0, os.CopyFS(restored, os.DirFS(dir))) // which keeps no times or modes
	for _, dir := range []string{dir, restored} {
		d := open(t, dir, 1<<20)
		for _, size := range sizes {
			if head, body, _ := get(d, key("a", fmt.Sprint(size))); head != "head" || !bytes.Equal(body, noise(1, size)) {
				t.Errorf("got %q and %d bytes, want %d", head, len(body), size)
			}
		}
		d.Close()
	}
}

func TestABodyIsTheSameHoweverItIsWrittenAndRead(t *testing.T) {
	d, random := open(t, t.TempDir(), 1<<30), rand.New(rand.NewPCG(1, 2))
	defer d.Close()
	for _, seal := range []*[32]byte{nil, {1}} {
		for _, size := range []int{1, 256 << 10, 4<<20 + 17} {
			k, want := key("a", ""), noise(1, size)
			k.Seal = seal
			w := d.Create(k)
			for rest := want; len(rest) > 0; {
				rest = rest[must(w.Write(rest[:min(len(rest), 1+random.IntN(200<<10))])):]
			}
			must(0, w.Commit("", []byte("a long head")))
			w.Close()
			must(0, d.Get(k).Renew([]byte("new")))

			body := must(d.Get(k).Open())
			got := bytes.NewBuffer(must(io.ReadAll(io.LimitReader(body, int64(random.IntN(size))))))
			must(body.WriteTo(got))
			body.Close()
			if head, _, _ := get(d, k); head != "new" || !bytes.Equal(got.Bytes(), want) {
				t.Errorf("%d bytes came back changed, with the head %q", size, head)
			}
		}
	}
}

func TestAnEntryInUseOutlastsAStreamOfNewOnes(t *testing.T) {
	d := open(t, t.TempDir(), 1<<20)
	defer d.Close()
	put(d, key("hot", ""), "", nil)
	for i := range 5 {
		put(d, key(fmt.Sprint(i), ""), "", noise(0, 10<<10))
		get(d, key("hot", ""))
	}
	if files := d.Files(); files[0].Size == 4<<10 {
		t.Errorf("it is the first to go, of %v", files)
	}
}

func TestADamagedEntryIsAMissAndIsRemoved(t *testing.T) {
	for _, size := range []int{100, 20 << 10, 130 << 10} {
		dir, faults := t.TempDir(), 0
		d := must(cache.Open(dir, 1<<20, func(error) { faults++ }))
		put(d, key("other", ""), "head", noise(1, size))
		another := must(os.ReadFile(entries(dir)[0]))
		d.Remove(key("other", ""))
		put(d, key("a", ""), "head", noise(1, size))
		name := entries(dir)[0]
		whole := must(os.ReadFile(name))

		damaged := [][]byte{nil, whole[:10], whole[:len(whole)-1], make([]byte, len(whole)), another}
		for at := range 60 {
			for _, at := range []int{at, len(whole) - 1 - at} {
				flipped := slices.Clone(whole)
				flipped[at] ^= 0x80
				damaged = append(damaged, flipped)
			}
		}
		for i, data := range damaged {
			must(0, os.WriteFile(name, data, 0o600))
			if _, _, ok := get(d, key("a", "")); ok || len(entries(dir)) > 0 || faults != i+1 {
				t.Fatalf("damage %d of %d bytes: served %v, with %d faults and files %v", i, size, ok, faults, entries(dir))
			}
		}
		d.Close()
	}
}

func TestAHeadIsNeverPairedWithALaterBody(t *testing.T) {
	d := open(t, t.TempDir(), 1<<20)
	defer d.Close()
	put(d, key("a", ""), "old", noise(1, 200<<10))
	old := d.Get(key("a", ""))
	put(d, key("a", ""), "new", noise(2, 200<<10))
	if _, err := old.Open(); err == nil {
		t.Error("the old entry opened")
	}
	if head, _, _ := get(d, key("a", "")); head != "new" {
		t.Errorf("the head is %q", head)
	}
}

func TestAnEntryOpensMoreThanOnce(t *testing.T) {
	d := open(t, t.TempDir(), 1<<20)
	defer d.Close()
	put(d, key("a", ""), "head", noise(1, 20<<10))
	e := d.Get(key("a", ""))
	for _, r := range []io.ReadCloser{must(e.Open()), must(e.Open())} {
		if !bytes.Equal(must(io.ReadAll(r)), noise(1, 20<<10)) {
			t.Error("got another body")
		}
		r.Close()
	}
}

func TestAGroupIsRemovedTogether(t *testing.T) {
	dir := t.TempDir()
	d := open(t, dir, 1<<20)
	defer d.Close()
	neighbour := key("a", "1")
	neighbour.Group[15]++
	for _, k := range []cache.Key{key("a", "1"), key("a", "2"), neighbour} {
		put(d, k, "", nil)
	}
	d.RemoveGroup(key("a", ""))
	if len(entries(dir)) != 1 || d.Get(neighbour) == nil {
		t.Errorf("left: %v", entries(dir))
	}
}

func TestTheLeastRecentlyUsedGiveWay(t *testing.T) {
	dir := t.TempDir()
	d := open(t, dir, 1<<20)
	for i := range 10 {
		put(d, key(fmt.Sprint(i), ""), "", noise(0, 90<<10))
	}
	d.Close()
	for _, name := range entries(dir) {
		must(0, os.Chtimes(name, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	d = open(t, dir, 1<<20)
	get(d, key("3", ""))
	put(d, key("large", ""), "", noise(0, 800<<10))
	d.Close()

	d = open(t, dir, 1<<20)
	if len(entries(dir)) != 2 || d.Get(key("3", "")) == nil || d.Get(key("large", "")) == nil {
		t.Errorf("left: %v", entries(dir))
	}
	w := d.Create(key("huge", ""))
	if _, err := w.Write(make([]byte, 1<<20)); err == nil {
		t.Error("an entry outgrew the cache")
	}
	w.Close()
	d.Close()
}

func TestTheLimitHoldsWhateverTheUsageFileSays(t *testing.T) {
	for _, usage := range []string{"", "12", "junk\n", fmt.Sprintf("0 %d", time.Now().Unix()), "0 0\n", fmt.Sprintf("1000000 %d\n", time.Now().Unix())} {
		dir := t.TempDir()
		d := open(t, dir, 1<<20)
		for i := range 10 {
			put(d, key(fmt.Sprint(i), ""), "", noise(0, 90<<10))
		}
		d.Close()
		must(0, os.WriteFile(filepath.Join(dir, "v1", "usage"), []byte(usage), 0o600))
		d = open(t, dir, 300<<10)
		put(d, key("new", ""), "", nil)
		d.Close()
		if n := bytesIn(dir); n > 300<<10 || n < 90<<10 {
			t.Errorf("with %q, %d bytes are left", usage, n)
		}
	}
}

func TestTwoUsersOfAFolderKeepOneLimitAndSeeWholeEntries(t *testing.T) {
	const limit = 1 << 20
	dir := t.TempDir()
	var users sync.WaitGroup
	for seed := range uint64(4) {
		users.Go(func() {
			d, random := open(t, dir, limit), rand.New(rand.NewPCG(seed, 0))
			defer d.Close()
			for range 60 {
				k, version := key(fmt.Sprint(random.IntN(40)), ""), byte(random.IntN(100))
				if head, body, ok := get(d, k); ok && !bytes.Equal(body, noise(head[0], int(head[0])<<10)) {
					t.Error("a body is not the one that was written with its head")
				}
				put(d, k, string([]byte{version}), noise(version, int(version)<<10))
			}
		})
	}
	users.Wait()
	if n := bytesIn(dir); n > limit || n == 0 {
		t.Errorf("%d bytes are left", n)
	}
}

const asWriter = "BIDE_TEST_AS_CACHE_WRITER"

func TestOnlyAKilledWritersFilesAreSwept(t *testing.T) {
	if dir := os.Getenv(asWriter); dir != "" {
		d := open(t, dir, 1<<20)
		put(d, key("a", ""), "old", nil)
		must(d.Create(key("a", "")).Write(noise(0, 500<<10)))
		d.Lease(t.Context(), key("a", ""), func() bool { return true })
		fmt.Println("writing")
		time.Sleep(time.Minute)
		d.Close()
	}
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), asWriter+"="+dir)
	output := must(writer.StdoutPipe())
	must(0, writer.Start())
	must(bufio.NewReader(output).ReadString('\n'))

	if open(t, dir, 1<<20).Close(); bytesIn(dir) < 500<<10 {
		t.Error("a live writer lost its file")
	}
	must(0, writer.Process.Kill())
	_ = writer.Wait()
	d := open(t, dir, 1<<20)
	d.Lease(t.Context(), key("a", ""), func() bool { return true })()
	if left := must(os.ReadDir(filepath.Join(dir, "v1", "fetching"))); len(left) > 0 {
		t.Errorf("its lease was not taken over: %v", left)
	}
	head, _, _ := get(d, key("a", ""))
	if d.Close(); head != "old" || bytesIn(dir) > 1<<10 || d.Size() != 4<<10 {
		t.Errorf("the head is %q, with %d bytes left and %d booked", head, bytesIn(dir), d.Size())
	}
}

func FuzzEntry(f *testing.F) {
	dir := f.TempDir()
	d := must(cache.Open(dir, 1<<30, func(error) {}))
	f.Cleanup(d.Close)
	put(d, key("a", ""), "head", []byte("body"))
	name := entries(dir)[0]
	whole := must(os.ReadFile(name))
	f.Add(whole)
	f.Add([]byte("bide v2\n" + strings.Repeat("\xff", 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		must(0, os.WriteFile(name, data, 0o600))
		if _, _, ok := get(d, key("a", "")); ok != bytes.HasPrefix(data, whole) {
			t.Errorf("served: %v", ok)
		}
	})
}

func TestACacheThatIsDeletedWhileOpenFillsAgain(t *testing.T) {
	for _, deleted := range []string{".", "v1", "v1/writing"} {
		dir := filepath.Join(t.TempDir(), "cache")
		d := must(cache.Open(dir, 1<<20, func(error) {})) // its upkeep may meet the gap
		for range 3 {                                     // its first count makes two files, and each can get in the way once
			_ = os.RemoveAll(filepath.Join(dir, deleted))
		}
		if _, err := os.Stat(filepath.Join(dir, deleted)); err == nil {
			t.Fatalf("%s is still there", deleted)
		}
		w := d.Create(key("a", ""))
		must(w.Write([]byte("body")))
		// A newcomer must not take the unfinished entry for a dead process's.
		open(t, dir, 1<<20).Close()
		must(0, w.Commit("", nil))
		w.Close()
		if _, body, _ := get(d, key("a", "")); string(body) != "body" || len(entries(dir)) != 1 {
			t.Errorf("without %s, got %q and the files %v", deleted, body, entries(dir))
		}
		d.Close()
	}
}
