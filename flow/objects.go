package flow

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// transferTime allows for a link of 1 MB/s.
func transferTime(bytes uint64) time.Duration {
	return 5*time.Second + time.Duration(bytes)*time.Microsecond
}

// putObject takes a new name for each try, because racing writes of one object stall its readers.
func (l *modelLog) putObject(ctx context.Context, data []byte) (name string, err error) {
	err = l.retry(ctx, "storing model "+l.model, func(attempt context.Context) error {
		store, err := l.js.ObjectStore(attempt, l.bucketName())
		if err != nil {
			return err
		}
		transfer, cancel := context.WithTimeout(ctx, transferTime(uint64(len(data))))
		defer cancel()
		name = rand.Text()
		chunk := uint32(min(128<<10, l.conn.MaxPayload()-headerRoom))
		_, err = store.Put(transfer, jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunk}}, bytes.NewReader(data))
		return err
	})
	return name, err
}

var errObjectMissing = errors.New("the model's file is missing from the broker's object store; push the model again")

func (l *modelLog) getObject(ctx context.Context, name string) (data []byte, err error) {
	misses := 0
	err = l.retry(ctx, "fetching model "+l.model, func(attempt context.Context) error {
		store, err := l.js.ObjectStore(attempt, l.bucketName())
		if err != nil {
			return err
		}
		info, err := store.GetInfo(attempt, name)
		if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrNameRequired) {
			// A replica that is behind may have answered.
			if misses++; misses > 40 {
				return final{errObjectMissing}
			}
		}
		if err != nil {
			return err
		}
		transfer, cancel := context.WithTimeout(ctx, transferTime(info.Size))
		defer cancel()
		object, err := store.Get(transfer, name)
		if err != nil {
			return err
		}
		defer object.Close()
		// A read that waits for a lost chunk does not watch its context.
		defer context.AfterFunc(transfer, func() { _ = object.Close() })()
		buffer := bytes.NewBuffer(make([]byte, 0, info.Size+bytes.MinRead))
		_, err = io.Copy(buffer, object)
		data = buffer.Bytes()
		return err
	})
	return data, err
}
