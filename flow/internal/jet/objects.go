package jet

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Objects have the layout of a JetStream object store, so any client reads them.
// They are moved a chunk at a time here. nats.go sends all chunks at once, which a
// busy server refuses, and its reader waits out its timeout for an object that was deleted.

const chunkBytes = 256 << 10

// ErrObjectMissing also stands for an object that is damaged.
var ErrObjectMissing = errors.New("a file of the model is missing from the broker's object store; push the model again")

// ErrStoreFull says that an object found no room.
var ErrStoreFull = errors.New("the model's object store is full")

// ObjectOf names the object that a subject is of, if PutObject wrote it.
func (s *Streams) ObjectOf(subject string) string {
	token := wire.LastToken(subject)
	if subject == s.ChunkSubject(token) {
		return token
	}
	name, _ := base64.URLEncoding.DecodeString(token)
	return string(name)
}

// ObjectSubject holds an object's description.
func (s *Streams) ObjectSubject(name string) string {
	return "$O." + s.BucketName() + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// ChunkSubject holds the chunks of the object with this NUID.
func (s *Streams) ChunkSubject(id string) string { return "$O." + s.BucketName() + ".C." + id }

func objectDigest(data []byte) string {
	hash := sha256.New()
	hash.Write(data)
	return jetstream.GetObjectDigestValue(hash)
}

// PutObject stores data under a name that was never used, and can be part of a subject.
func (s *Streams) PutObject(ctx context.Context, name string, data []byte) error {
	size := int(min(chunkBytes, s.Conn.MaxPayload()-wire.HeaderRoom))
	info := jetstream.ObjectInfo{Bucket: s.BucketName(), NUID: name, Size: uint64(len(data)), Digest: objectDigest(data)}
	info.ObjectMeta = jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(size)}}
	var previous uint64
	var err error
	for chunk := range slices.Chunk(data, size) {
		if previous, err = s.appendChunk(ctx, s.ChunkSubject(name), chunk, previous); err != nil {
			return err
		}
		info.Chunks++
	}
	body, err := json.Marshal(info)
	if err == nil {
		_, err = s.appendChunk(ctx, s.ObjectSubject(name), body, 0)
	}
	return err
}

// appendChunk stores a message exactly once, after the subject's previous one.
func (s *Streams) appendChunk(ctx context.Context, subject string, data []byte, previous uint64) (uint64, error) {
	msg := &nats.Msg{Subject: subject, Data: data, Header: ExpectLast(previous)}
	seq, err := s.Publish(ctx, s.Objects, msg, func(_ context.Context, full bool) error {
		if full {
			return fmt.Errorf("%w; raise the max_bytes of stream %s", ErrStoreFull, StreamName(s.Objects))
		}
		return nil
	})
	if ErrorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
		return seq, err
	}
	// An earlier try got through, unless the object was deleted meanwhile.
	stored, err := s.Next(ctx, s.Objects, subject, previous+1)
	if err != nil {
		return 0, err
	} else if stored == nil {
		return 0, ErrObjectMissing
	}
	return stored.Sequence, nil
}

// ObjectInfo describes an object without reading it.
func (s *Streams) ObjectInfo(ctx context.Context, name string) (info jetstream.ObjectInfo, err error) {
	if name == "" || len(name) > 200 {
		return info, ErrObjectMissing
	}
	msg, err := s.Last(ctx, s.Objects, s.ObjectSubject(name))
	if err == nil && (msg == nil || json.Unmarshal(msg.Data, &info) != nil || info.Deleted || !wire.ValidName.MatchString(info.NUID)) {
		err = ErrObjectMissing
	}
	return info, err
}

// GetObject reads an object, and checks its digest.
func (s *Streams) GetObject(ctx context.Context, name string) ([]byte, error) {
	info, err := s.ObjectInfo(ctx, name)
	if err != nil {
		return nil, err
	}
	if info.Size > s.Objects.CachedInfo().State.Bytes {
		// A damaged size must not allocate more than the stream holds.
		if now, err := s.Info(ctx, s.Objects, ""); err != nil {
			return nil, err
		} else if info.Size > now.State.Bytes {
			return nil, ErrObjectMissing
		}
	}
	data := make([]byte, 0, info.Size)
	for seq := uint64(1); uint64(len(data)) < info.Size; {
		chunks, _, err := s.NextMany(ctx, s.Objects, s.ChunkSubject(info.NUID), seq)
		if err != nil {
			return nil, err
		} else if len(chunks) == 0 {
			return nil, ErrObjectMissing
		}
		for _, chunk := range chunks {
			data, seq = append(data, chunk.Data...), chunk.Sequence+1
		}
	}
	if objectDigest(data) != info.Digest {
		return nil, ErrObjectMissing
	}
	return data, nil
}

// DeleteObject succeeds if the object has gone already.
func (s *Streams) DeleteObject(ctx context.Context, name string) error {
	info, err := s.ObjectInfo(ctx, name)
	if err != nil {
		return Ignore(err, ErrObjectMissing)
	}
	if err := s.Purge(ctx, s.Objects, s.ChunkSubject(info.NUID), End); err != nil {
		return err
	}
	return s.Purge(ctx, s.Objects, s.ObjectSubject(name), End)
}
