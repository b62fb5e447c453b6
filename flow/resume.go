package flow

import (
	"context"
	"fmt"

	"github.com/kernflow/kernflow/codec"
)

// progress is a source's newest batch. It is recorded before the batch is
// published, so a restart can repeat exactly that batch, whatever its own batch size.
type progress struct {
	Batch uint64 `json:"batch"`
	First uint64 `json:"first"`
	Rows  uint64 `json:"rows"`
	// Done says that the batch, and the job's end, are known to be stored.
	Done bool `json:"done,omitempty"`
	// Pointer is the model that the source began under.
	Pointer uint64 `json:"pointer,omitempty"`
}

func (p progress) end() uint64 { return p.First + p.Rows }

func (p *Producer) progressKey() string {
	if p.config.Learn {
		return learnerKey(p.source)
	}
	return sourceKey(p.config.Job, p.source)
}

func (p *Producer) resume(ctx context.Context, pointer uint64) (err error) {
	if p.config.Source == "" {
		return nil
	}
	if p.sent, _, err = readState[progress](ctx, p.log, p.progressKey()); err != nil {
		return err
	}
	// A push dropped the samples of a finished source, so the new model learns them anew.
	if p.sent.Batch == 0 || p.config.Learn && p.sent.Done && p.sent.Pointer != pointer {
		return p.announce(ctx, progress{Batch: p.sent.Batch, Pointer: pointer})
	}
	p.inDoubt = !p.sent.Done && (p.sent.Rows > 0 || !p.config.Learn)
	return nil
}

// Sent returns how many rows of the source have been sent, by this producer and earlier ones.
func (p *Producer) Sent() uint64 { return p.sent.end() }

func (p *Producer) announce(ctx context.Context, next progress) error {
	if p.config.Source != "" {
		if _, err := updateState(ctx, p.log, p.progressKey(), func(stored *progress) error {
			if *stored != p.sent && *stored != next {
				return fmt.Errorf("another producer is sending source %q, or its job was removed; run one at a time", p.source)
			}
			*stored = next
			return nil
		}); err != nil {
			return err
		}
	}
	p.sent = next
	return nil
}

// skipSent returns the rows that no earlier producer announced, after repeating its last batch.
func (p *Producer) skipSent(ctx context.Context, rows *codec.Batch) (*codec.Batch, error) {
	takeUntil := func(row uint64) (front *codec.Batch) {
		n := int(min(max(row, p.read)-p.read, uint64(rows.Rows())))
		front, rows = rows.Slice(0, n), rows.Slice(n, rows.Rows())
		p.read += uint64(n)
		return front
	}
	takeUntil(p.sent.First)
	front := takeUntil(p.sent.end())
	if !p.inDoubt || p.read < p.sent.First {
		return rows, nil
	}
	if p.again = append(p.again, front); p.read < p.sent.end() {
		return rows, nil
	}
	whole, err := codec.Concat(p.again...)
	if err != nil {
		return nil, err
	}
	payload, err := codec.Encode(whole)
	if err != nil {
		return nil, err
	}
	p.inDoubt, p.again = false, nil
	_, err = p.publish(ctx, p.sent.Batch, payload)
	return rows, err
}
