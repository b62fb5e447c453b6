package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Version is one file that a model has had.
type Version struct {
	// Number counts from 1.
	Number int    `json:"version"`
	Digest string `json:"digest"`
	// Time is zero for a push that was not recorded, as by an earlier release.
	Time time.Time `json:"time,omitzero"`
	Origin
	// LiveError is what the push that replaced it reported, or 0.
	LiveError float64 `json:"live_rmse,omitempty"`
}

// Origin is what a push says of its file.
type Origin struct {
	// By names what made the push.
	By string `json:"by,omitempty"`
	// Restores is the number of the version whose file it is again, or 0.
	Restores int     `json:"restores,omitempty"`
	Promised float64 `json:"promised_rmse,omitempty"`
}

// storedVersion has a copy of its file once it is replaced, so a model that never is takes no more room.
type storedVersion struct {
	Version
	Copy  string `json:"copy,omitempty"`
	Bytes int    `json:"bytes,omitempty"`
}

// The history has so many versions, as long as their copies take no more than keptBytes. The one before the newest always stays.
const keptFiles, keptBytes = 10, 256 << 20

// ErrReplaced refuses a push whose [PushConfig.Replaces] is no longer the model.
var ErrReplaced = errors.New("another push has replaced the model meanwhile")

// endingWith adds a version for a file, unless that is the newest.
func endingWith(all []storedVersion, digest string) []storedVersion {
	next := Version{Number: 1, Digest: digest}
	if n := len(all); n > 0 && all[n-1].Digest == digest {
		return all
	} else if n > 0 {
		next.Number = all[n-1].Number + 1
	}
	return append(all, storedVersion{Version: next})
}

// keepVersion copies the file that a push is about to replace. A push may be what mends a model, so it goes on without a copy.
func (l *modelLog) keepVersion(ctx context.Context, old pointer, liveError float64) error {
	if old.File == "" {
		return nil
	}
	name := "version-" + rand.Text()
	file, err := l.modelFile(ctx, old)
	if err == nil {
		upload, cancel := context.WithTimeout(ctx, 30*time.Second+time.Duration(len(file))*20*time.Microsecond)
		defer cancel()
		if err = l.prepareStreams(ctx, int64(len(file))); err == nil {
			err = l.PutObject(upload, name, file)
		}
	}
	if err != nil {
		l.Logger.Warn("the replaced model cannot be kept for a rollback", "model", l.Model, "reason", wire.ShortReason(err))
		name, file = "", nil
	}
	_, err = jet.UpdateState(ctx, l.Streams, versionsKey, func(all *[]storedVersion) error {
		*all = endingWith(*all, old.Digest)
		newest := &(*all)[len(*all)-1]
		newest.Copy, newest.Bytes, newest.LiveError = name, len(file), liveError
		return nil
	})
	return err
}

// recordVersion follows a push, and lets the oldest versions go.
func (l *modelLog) recordVersion(ctx context.Context, digest string, origin Origin) error {
	var dropped []storedVersion
	_, err := jet.UpdateState(ctx, l.Streams, versionsKey, func(stored *[]storedVersion) error {
		all := endingWith(*stored, digest)
		if newest := &all[len(all)-1]; newest.Time.IsZero() {
			newest.Time, newest.Origin = time.Now().UTC(), origin
		}
		first, bytes := len(all), 0
		for ; first > 0 && len(all)-first < keptFiles; first-- {
			if bytes += all[first-1].Bytes; bytes > keptBytes && len(all)-first >= 2 {
				break
			}
		}
		dropped, *stored = all[:first], all[first:]
		return nil
	})
	for _, v := range dropped {
		if v.Copy != "" && err == nil {
			err = l.DeleteObject(ctx, v.Copy)
		}
	}
	return err
}

func (b *Bus) openVersions(ctx context.Context, model string) (*modelLog, []storedVersion, error) {
	l, p, err := b.openLog(ctx, model)
	if err != nil {
		return nil, nil, err
	}
	all, err := jet.ReadState[[]storedVersion](ctx, l.Streams, versionsKey)
	return l, endingWith(all, p.Digest), err
}

// Versions lists a model's last versions, oldest first. The last is the one that it has now.
func (b *Bus) Versions(ctx context.Context, model string) (versions []Version, err error) {
	_, all, err := b.openVersions(ctx, model)
	for _, v := range all {
		versions = append(versions, v.Version)
	}
	return versions, err
}

// PullVersion returns the file of one of a model's [Bus.Versions].
func (b *Bus) PullVersion(ctx context.Context, model string, number int) ([]byte, error) {
	l, all, err := b.openVersions(ctx, model)
	if err != nil {
		return nil, err
	}
	switch at := slices.IndexFunc(all, func(v storedVersion) bool { return v.Number == number }); {
	case at < 0:
		return nil, fmt.Errorf("model %q has no version %d; the broker keeps those from %d to %d", model, number, all[0].Number, all[len(all)-1].Number)
	case at == len(all)-1:
		return b.Pull(ctx, model)
	default:
		file, err := l.GetObject(ctx, cmp.Or(all[at].Copy, "none"))
		if errors.Is(err, jet.ErrObjectMissing) {
			err = fmt.Errorf("the broker has no copy of version %d of model %q", number, model)
		}
		return file, err
	}
}
