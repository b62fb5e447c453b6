package sink

import (
	"context"
	"errors"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/report"
)

// remoteDestination sends results to another server.
type remoteDestination struct {
	remote.Writer
	link *remote.Link
	// written is the place after the last row.
	written remote.Position
	// resumed says that it came from a checkpoint, after which a result starts with its first part.
	resumed bool
}

func (s Sink) openRemote(to feedback.Reporter) (*remoteDestination, error) {
	if !words.IsURL(s.Out.Path) {
		return nil, remote.ErrTable
	}
	address, err := remote.Parse(s.Out.Path)
	if err != nil {
		return nil, err
	} else if s.Out.Format != "" && s.Out.Format != "jsonl" {
		return nil, setting.Invalidf("--format is for files, and not for a URL")
	}
	d := &remoteDestination{link: &remote.Link{Address: address, Broker: s.Broker, Log: to.Log}}
	d.Writer, err = d.link.Writer(s.Table, s.Model+"."+s.Job)
	return d, err
}

func (d *remoteDestination) stages(ctx context.Context, _ func(string) (bool, error)) ([]report.Stage, report.Stage) {
	return nil, func(b report.Batch) (*codec.Batch, error) {
		from := remote.Position{Query: b.Query}
		if !b.Stored.IsZero() {
			from.Time = b.Stored.UnixNano()
		}
		if from.Query == d.written.Query && !d.resumed { // a further part of one result
			from.Rows = d.written.Rows
		}
		if err := d.Write(ctx, remote.Rows{Batch: b.Batch, From: from, Varying: b.Varying}); err != nil || b.Batch.Rows() == 0 {
			return b.Batch, err
		}
		d.written, d.resumed = from, false
		d.written.Rows += int64(b.Batch.Rows())
		return b.Batch, nil
	}
}

func (d *remoteDestination) Restore(ctx context.Context, saved *checkpoint) error {
	if saved != nil && saved.Remote == nil {
		return errors.New("the checkpoint is that of a sink to a file; use another --state")
	} else if saved != nil {
		d.written, d.resumed = *saved.Remote, true
	}
	return d.Open(ctx, d.written)
}

func (d *remoteDestination) Save(to *checkpoint) error {
	to.Remote = &d.written
	return nil
}

func (*remoteDestination) FollowRotation() (bool, error) { return false, nil }
func (*remoteDestination) Finish(context.Context) error  { return nil }
