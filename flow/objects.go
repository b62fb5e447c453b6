package flow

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
)

// Objects have the layout of a JetStream object store, so any client reads them.
// They are moved a chunk at a time here. nats.go sends all chunks at once, which a
// busy server refuses, and its reader waits out its timeout for an object that was deleted.

const chunkBytes = 256 << 10

var errObjectMissing = errors.New("a file of the model is missing from the broker's object store; push the model again")

func (l *modelLog) objectSubject(name string) string {
	return "$O." + l.bucketName() + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

func (l *modelLog) chunkSubject(id string) string { return "$O." + l.bucketName() + ".C." + id }

func objectDigest(data []byte) string {
	hash := sha256.New()
	hash.Write(data)
	return jetstream.GetObjectDigestValue(hash)
}

// putObject stores data under a name that was never used, and can be part of a subject.
func (l *modelLog) putObject(ctx context.Context, name string, data []byte) error {
	size := int(min(chunkBytes, l.conn.MaxPayload()-headerRoom))
	info := jetstream.ObjectInfo{Bucket: l.bucketName(), NUID: name, Size: uint64(len(data)), Digest: objectDigest(data)}
	info.ObjectMeta = jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(size)}}
	var previous uint64
	var err error
	for chunk := range slices.Chunk(data, size) {
		if previous, err = l.appendChunk(ctx, l.chunkSubject(name), chunk, previous); err != nil {
			return err
		}
		info.Chunks++
	}
	body, err := json.Marshal(info)
	if err == nil {
		_, err = l.appendChunk(ctx, l.objectSubject(name), body, 0)
	}
	return err
}

// appendChunk stores a message exactly once, after the subject's previous one.
func (l *modelLog) appendChunk(ctx context.Context, subject string, data []byte, previous uint64) (uint64, error) {
	msg := &nats.Msg{Subject: subject, Data: data, Header: expectLast(previous)}
	seq, err := l.publish(ctx, l.objects, msg, func(_ context.Context, full bool) error {
		if full {
			return fmt.Errorf("stream %s, which holds the model's files, is full; raise its max_bytes", streamName(l.objects))
		}
		return nil
	})
	if errorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
		return seq, err
	}
	// An earlier try got through, unless the object was deleted meanwhile.
	stored, err := l.next(ctx, l.objects, subject, previous+1)
	if err != nil {
		return 0, err
	} else if stored == nil {
		return 0, errObjectMissing
	}
	return stored.Sequence, nil
}

func (l *modelLog) objectInfo(ctx context.Context, name string) (info jetstream.ObjectInfo, err error) {
	if name == "" || len(name) > 200 {
		return info, errObjectMissing
	}
	msg, err := l.last(ctx, l.objects, l.objectSubject(name))
	if err == nil && (msg == nil || json.Unmarshal(msg.Data, &info) != nil || info.Deleted || !validName.MatchString(info.NUID)) {
		err = errObjectMissing
	}
	return info, err
}

func (l *modelLog) getObject(ctx context.Context, name string) ([]byte, error) {
	info, err := l.objectInfo(ctx, name)
	if err != nil {
		return nil, err
	}
	if info.Size > l.objects.CachedInfo().State.Bytes {
		// A damaged size must not allocate more than the stream holds.
		if now, err := l.info(ctx, l.objects, ""); err != nil {
			return nil, err
		} else if info.Size > now.State.Bytes {
			return nil, errObjectMissing
		}
	}
	data := make([]byte, 0, info.Size)
	for seq := uint64(1); uint64(len(data)) < info.Size; {
		chunks, _, err := l.nextMany(ctx, l.objects, l.chunkSubject(info.NUID), seq)
		if err != nil {
			return nil, err
		} else if len(chunks) == 0 {
			return nil, errObjectMissing
		}
		for _, chunk := range chunks {
			data, seq = append(data, chunk.Data...), chunk.Sequence+1
		}
	}
	if objectDigest(data) != info.Digest {
		return nil, errObjectMissing
	}
	return data, nil
}

func (l *modelLog) deleteObject(ctx context.Context, name string) error {
	info, err := l.objectInfo(ctx, name)
	if err != nil {
		return ignore(err, errObjectMissing)
	}
	if err := l.purge(ctx, l.objects, l.chunkSubject(info.NUID), endOfLog); err != nil {
		return err
	}
	return l.purge(ctx, l.objects, l.objectSubject(name), endOfLog)
}
