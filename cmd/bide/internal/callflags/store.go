package callflags

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bideredis"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/folder"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/opaque"
	"github.com/bide-go/bide/internal/replica"
	"github.com/bide-go/bide/internal/store"
)

const (
	storeVariable = "BIDE_STORE"

	// storeTimeout bounds a dial, read or write to Redis, unless its URL says otherwise. The
	// gate can go on alone, so a slow store is worth little.
	storeTimeout = bideredis.DefaultTimeout
	// folderTimeout is longer. A folder is slow when many jobs crowd the machine, which is when
	// they most need to share.
	folderTimeout = time.Second
)

// A storeName says where a gate is shared. The zero storeName is the user's own folder.
type storeName struct {
	text   string // a folder or a URL; empty for no store
	source string // the flag or the variable that gave it
}

func (n storeName) isNone() bool { return n.source != "" && n.text == "" }

// isFolder takes only what is plainly a path. A mistyped URL must not become a folder, with its
// password in the name and a fleet that shares nothing.
func (n storeName) isFolder() bool {
	isURL := strings.HasPrefix(strings.ToLower(n.text), "redis") || strings.ContainsAny(n.text, ":@")
	return filepath.IsAbs(n.text) || strings.HasPrefix(n.text, ".") || !isURL
}

// KeepLocal makes a Redis in the variable count for the user's own folder. The flag is still obeyed.
func (f *Flags) KeepLocal() { f.local = true }

func (f *Flags) storeName() storeName {
	if f.noGate {
		return storeName{source: "--no-gate"}
	}
	if f.set.Changed("store") {
		return storeName{strings.TrimSpace(f.store), "--store"}
	}
	text, isSet := os.LookupEnv(storeVariable)
	name := storeName{strings.TrimSpace(text), storeVariable}
	if !isSet || f.local && !name.isFolder() {
		return storeName{}
	}
	return name
}

// A Store is where a gate is shared. Its Lister is nil for none.
type Store struct {
	store.Lister
	closer io.Closer // nil for none
}

// Close lets go of the store's files or connections.
func (s Store) Close() {
	if s.closer != nil {
		s.closer.Close()
	}
}

// openGate returns a gate that is shared through n. It connects on first use. A type of
// go-redis in this signature would add seconds to the compiling of each package that uses Flags.
func (n storeName) openGate(options ...gate.Option) (*gate.Gate, Store, error) {
	var shared Store
	switch {
	case n.isNone():
	case n.isFolder():
		local := folder.OpenDefault()
		if n.text != "" {
			local = folder.Open(n.text)
		}
		shared.closer = local
		options = append(options, opaque.New[gate.Option](func(settings *admit.Settings) error {
			settings.Link = replica.NewLink(local, folderTimeout)
			return nil
		}))
	default:
		client, err := newRedisClient(n.text)
		if err != nil {
			return nil, Store{}, exit.Usagef("%s: %w", n.source, err)
		}
		shared.closer = client
		options = append(options, bideredis.Share(client))
	}
	g, err := gate.New(options...)
	if err != nil {
		shared.Close()
		return nil, Store{}, exit.Usagef("%w", err)
	}
	if !n.isNone() {
		shared.Lister = opaque.Open(g).Link().Store().(store.Lister)
	}
	return g, shared, nil
}

// AddStore defines --store alone on set, for a command that only looks at the store.
func AddStore(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	set.StringVar(&f.store, "store", "", "look at this `FOLDER|URL` of Redis (default $"+storeVariable+", or a folder of your own)")
	return f
}

// OpenStore returns the store that the parsed flags name. Every error is a usage error.
func (f *Flags) OpenStore() (Store, error) {
	name := f.storeName()
	if name.isNone() {
		return Store{}, exit.Usagef("%s is empty, so there is no store to look at", name.source)
	}
	_, shared, err := name.openGate()
	return shared, err
}

func announceStore(w io.Writer) bide.Option {
	return bide.OnEvent(func(_ context.Context, e bide.Event) {
		switch e.Kind {
		case bide.EventStoreLost:
			why := termtext.Line(fmt.Sprint(e.Err))
			if errors.Is(e.Err, redis.Nil) { // which go-redis words as "all sentinels are unreachable"
				why = "no sentinel knows a master of that name"
			}
			fmt.Fprintf(w, "bide: the store is lost, so this process paces itself alone: %s\n", why)
		case bide.EventStoreRestored:
			fmt.Fprintln(w, "bide: the store is back")
		}
	})
}
