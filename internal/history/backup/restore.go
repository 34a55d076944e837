package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// UnfinishedKey holds the digest of a backup while it is being restored. It lies among
// the keys of running nodes, which see it and refuse to join.
const UnfinishedKey = NodesDir + "/unfinished-restore"

// NodesDir has an ephemeral key for each running node.
const NodesDir = "/stores"

// documentsPerWrite keeps a write of documents short.
const documentsPerWrite = 2000

// Restore fills an empty installation, on which no node runs. It writes nothing until it
// has checked the whole file. After an error it can be run again, with the same file.
func (i Installation) Restore(ctx context.Context, file io.ReadSeeker, progress func(done, all Counts)) (Counts, error) {
	var (
		small     part // all but blocks and roll-ups
		done, all Counts
		digest    = sha256.New()
	)
	err := readParts(io.TeeReader(file, digest), func(p *part) error {
		all.add(p)
		small.Epoch, small.Keys, small.Documents = p.Epoch, append(small.Keys, p.Keys...), append(small.Documents, p.Documents...)
		return ctx.Err()
	})
	if err != nil {
		return done, err
	}
	session, err := i.session(ctx)
	if err != nil {
		return done, err
	}
	if err := i.claim(ctx, session, hex.EncodeToString(digest.Sum(nil))); err != nil {
		return done, err
	}
	if compactor, can := i.Store.(store.Compactor); can { // blocks in an older format would never be packed
		if err := compactor.Upgrade(ctx); err != nil {
			return done, err
		}
	}
	_, err = file.Seek(0, io.SeekStart)
	if err := errors.Join(err, i.putDocuments(ctx, small.Documents), putKeys(ctx, session, small.Keys)); err != nil {
		return done, err
	}
	done.add(&small)
	dictionary, err := registry.New(registry.Config{Documents: i.Store}).Dictionary(ctx)
	if err != nil {
		return done, err
	} else if dictionary.Epoch() != small.Epoch {
		return done, errors.New("a node started on this store during the restore: restore into another --data-dir or --appname")
	}
	err = readParts(file, func(p *part) error {
		p.Keys, p.Documents = nil, nil
		err := i.putSeries(ctx, dictionary, p)
		done.add(p)
		progress(done, all)
		return err
	})
	if err := errors.Join(err, i.Store.Sync(ctx)); err != nil {
		return done, err
	}
	// The session may have been lost in all this time.
	if session, err = i.session(ctx); err != nil {
		return done, err
	}
	return done, session.Commit(ctx, cluster.Delete(UnfinishedKey, cluster.AnyVersion))
}

// claim checks that the installation is empty, and marks it as being restored from the backup with this digest.
// A mark with the same digest means that the restore is being repeated.
func (i Installation) claim(ctx context.Context, session cluster.Session, digest string) error {
	if mark, err := session.Get(ctx, UnfinishedKey); err == nil && string(mark.Data) == digest {
		return nil
	} else if err == nil {
		return errors.New("the restore of another backup is unfinished here: run that again, or choose another --data-dir or --appname")
	}
	const otherwise = "restore into an empty --data-dir, or under an --appname that is not in use"
	for _, dir := range append([]string{NodesDir}, keyDirs...) {
		if keys, err := session.List(ctx, dir); err != nil {
			return err
		} else if len(keys) > 0 {
			return fmt.Errorf("the coordinator holds an installation already (%s/%s): %s", dir, keys[0], otherwise)
		}
	}
	epoch, epochErr := names.StoredEpoch(ctx, i.Store)
	copied, err := i.Copy.Exists(ctx)
	if err := errors.Join(epochErr, err); err != nil {
		return err
	} else if epoch != 0 || copied {
		return errors.New("the store holds an installation already: " + otherwise)
	}
	return session.Commit(ctx, cluster.Create(UnfinishedKey, []byte(digest)))
}

// TrustCoordinator discards the store's copy of the keys, so that nodes accept the coordinator's state although
// the copy is newer.
func (i Installation) TrustCoordinator(ctx context.Context) error {
	session, err := i.session(ctx)
	if err != nil {
		return err
	}
	if nodes, err := session.List(ctx, NodesDir); err != nil {
		return err
	} else if len(nodes) > 0 {
		return fmt.Errorf("%s is running, and would put the later state back: stop every node, and wait for --session-timeout", nodes[0])
	}
	if copied, err := i.Copy.Exists(ctx); err != nil {
		return err
	} else if !copied {
		return errors.New("the store holds no copy, so the coordinator counts as it is: if that is a surprise, check --data-dir, --elasticsearch and --appname")
	}
	return i.Copy.Discard(ctx, session)
}

func putKeys(ctx context.Context, session cluster.Session, keys []key) error {
	for _, k := range keys {
		if err := session.Commit(ctx, cluster.Create(k.Path, k.Data)); err != nil && !errors.Is(err, cluster.ErrExists) {
			return fmt.Errorf("restore %s: %w", k.Path, err)
		}
	}
	return nil
}

func (i Installation) putDocuments(ctx context.Context, documents []document) error {
	byCollection := map[store.Collection][]store.Document{}
	for _, d := range documents {
		collection := store.Collection(d.Collection)
		byCollection[collection] = append(byCollection[collection], store.Document{ID: d.ID, Group: d.Group, Number: d.Number, Body: d.Body})
	}
	for collection, all := range byCollection {
		for some := range slices.Chunk(all, documentsPerWrite) {
			// A conflict only means that an earlier attempt wrote the document.
			if _, err := i.Store.Swap(ctx, collection, some); err != nil {
				return err
			}
		}
	}
	return nil
}

func (i Installation) putSeries(ctx context.Context, dictionary *registry.Dictionary, p *part) (err error) {
	blocks, rollups := make([]metric.Block, len(p.Blocks)), make([]store.Rollup, len(p.Rollups))
	for at, b := range p.Blocks {
		if blocks[at], err = b.unpack(p.Epoch); err != nil {
			return err
		}
	}
	for at, r := range p.Rollups {
		rollups[at] = r.unpack(p.Epoch)
	}
	if err := rollup.Describe(ctx, dictionary, rollups); err != nil {
		return err
	}
	return errors.Join(i.Store.Put(ctx, blocks), i.Store.PutRollups(ctx, rollups))
}
