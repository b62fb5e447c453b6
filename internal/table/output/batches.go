package output

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/durable"
)

// A Parquet or Arrow file cannot be carried on after a restart. So its batches collect in
// a file of the checkpoint's folder, each after its length, until the job ends.

func (f *Resumable) batchesPath() string { return filepath.Join(f.dir, "batches") }

// openBatches cuts that file back to the checkpoint.
func (f *Resumable) openBatches() (err error) {
	path := f.batchesPath()
	if info, err := os.Stat(path); f.state.Bytes > 0 && (err != nil || info.Size() < f.state.Bytes) {
		return fmt.Errorf("%s is missing or shorter than its checkpoint says; put it back, or delete %s to collect the job again", f.Path, f.dir)
	}
	if f.batches, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	if err := f.batches.Truncate(f.state.Bytes); err != nil {
		return err
	}
	if _, err := f.batches.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	return durable.SyncDir(f.dir)
}

func (f *Resumable) appendBatch(rows *codec.Batch) error {
	data, err := codec.Encode(rows)
	if err != nil {
		return err
	}
	if err = binary.Write(f.batches, binary.LittleEndian, uint64(len(data))); err == nil {
		_, err = f.batches.Write(data)
	}
	return withRestartAdvice(err)
}

// convertBatches writes the collected batches as a table.
func (f *Resumable) convertBatches(ctx context.Context, target Target) error {
	if f.state.Bytes == 0 {
		f.to.Notice("the job has no rows, so there is nothing to write")
		return nil
	}
	var union columnUnion
	if f.state.Varying {
		if err := f.eachBatch(ctx, union.add); err != nil {
			return err
		}
	}
	out, err := target.Create()
	if err != nil {
		return err
	}
	defer out.Discard()
	if err := f.eachBatch(ctx, func(rows *codec.Batch) (err error) {
		if f.state.Varying {
			if rows, err = union.conform(rows); err != nil {
				return err
			}
		}
		return out.Write(rows)
	}); err != nil {
		return err
	}
	return out.Commit()
}

func (f *Resumable) eachBatch(ctx context.Context, take func(*codec.Batch) error) error {
	file, err := os.Open(f.batchesPath())
	if err != nil {
		return err
	}
	defer file.Close()
	from := bufio.NewReader(io.LimitReader(file, f.state.Bytes))
	for ctx.Err() == nil {
		var size uint64
		if err := binary.Read(from, binary.LittleEndian, &size); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || size > uint64(f.state.Bytes) {
			return fmt.Errorf("%s is damaged", file.Name())
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(from, data); err != nil {
			return err
		}
		rows, err := codec.Decode(data)
		if err != nil {
			return fmt.Errorf("%s is damaged: %w", file.Name(), err)
		}
		if err := take(rows); err != nil {
			return err
		}
	}
	return ctx.Err()
}
