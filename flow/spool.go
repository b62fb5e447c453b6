package flow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Spool is a stream of records that belongs to no model: one writer appends, and several readers go at their own pace.
// A record may have any size. Its place is the sequence of its first message.
type Spool struct {
	streams *jet.Streams
	stream  jetstream.Stream
	subject string
	// last is the newest message that the writer knows of.
	last uint64
}

const (
	spoolBytes = 512 << 20
	// A record's messages carry its place, and how many more of them follow.
	headerPlace, headerMore = "Kernflow-Place", "Kernflow-More"
)

// OpenSpool creates the spool if need be.
func (b *Bus) OpenSpool(ctx context.Context, name string, replicas int) (*Spool, error) {
	if err := CheckName("spool", name); err != nil {
		return nil, err
	}
	s := &Spool{streams: &jet.Streams{Client: b.client, Model: name}, subject: wire.Subject(name, "spool")}
	s.streams.ExplainFull = func(context.Context) error {
		return errors.New("the spool is full, as its readers are busy or have failed")
	}
	config := jetstream.StreamConfig{
		Name: "KERNFLOW_SPOOL_" + name, Subjects: []string{s.subject}, Discard: jetstream.DiscardNew, MaxBytes: spoolBytes, AllowDirect: true, Replicas: max(replicas, 1),
	}
	return s, b.client.Retry(ctx, "opening spool "+name, func(ctx context.Context) (err error) {
		if s.stream, err = b.client.JS.Stream(ctx, config.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
			s.stream, err = b.client.JS.CreateStream(ctx, config)
		}
		return err
	})
}

// Resume comes before Append. It returns the newest whole record and its place, or nil.
func (s *Spool) Resume(ctx context.Context) (record []byte, place uint64, err error) {
	info, err := s.streams.Info(ctx, s.stream, "")
	if err != nil {
		return nil, 0, err
	}
	s.last = info.State.LastSeq
	// A writer that was killed may have left part of a record.
	for seq := s.last; record == nil && seq >= max(info.State.FirstSeq, 1) && err == nil; seq-- {
		var msg *jetstream.RawStreamMsg
		if msg, err = s.streams.Next(ctx, s.stream, s.subject, seq); msg != nil && msg.Header.Get(headerMore) == "0" {
			err = s.Read(ctx, placeOf(msg), func(data []byte, at, _ uint64) { record, place = data, at })
		}
	}
	return record, place, err
}

func placeOf(msg *jetstream.RawStreamMsg) uint64 {
	place, _ := strconv.ParseUint(msg.Header.Get(headerPlace), 10, 64)
	return place
}

// Append stores a record that is not empty, and returns its place. While the spool is full, it calls makeRoom now and then.
func (s *Spool) Append(ctx context.Context, record []byte, makeRoom func(context.Context) error) (place uint64, err error) {
	place = s.last + 1
	parts := slices.Collect(slices.Chunk(record, min(s.streams.MessageLimit(s.stream), wire.PreferredMessageBytes)))
	for i, part := range parts {
		msg := &nats.Msg{Subject: s.subject, Data: part, Header: nats.Header{
			jetstream.ExpectedLastSeqHeader: {wire.FormatUint(s.last)}, headerPlace: {wire.FormatUint(place)}, headerMore: {strconv.Itoa(len(parts) - 1 - i)},
		}}
		_, err := s.streams.Publish(ctx, s.stream, msg, func(ctx context.Context, full bool) error {
			if full {
				return makeRoom(ctx)
			}
			return nil
		})
		if jet.ErrorCode(err) == jetstream.JSErrCodeStreamWrongLastSequence {
			err = s.checkStored(ctx, part)
		}
		if err != nil {
			return 0, err
		}
		s.last++
	}
	return place, nil
}

// checkStored tells a message whose acknowledgement was lost from another writer's.
func (s *Spool) checkStored(ctx context.Context, data []byte) error {
	msg, err := s.streams.Next(ctx, s.stream, s.subject, s.last+1)
	if err != nil || msg != nil && bytes.Equal(msg.Data, data) {
		return err
	}
	return fmt.Errorf("another process writes spool %s, or the broker's store was restored", s.streams.Model)
}

// Read visits the whole records from a place on, each with its own place and the next.
func (s *Spool) Read(ctx context.Context, from uint64, visit func(record []byte, place, next uint64)) error {
	var record []byte
	var place, last uint64
	return cmp.Or(s.streams.Scan(ctx, s.stream, s.subject, from, func(msg *jetstream.RawStreamMsg) {
		if placeOf(msg) == msg.Sequence {
			record, place = nil, msg.Sequence
		} else if placeOf(msg) != place || msg.Sequence != last+1 {
			return // its start was trimmed meanwhile
		}
		if record, last = append(record, msg.Data...), msg.Sequence; msg.Header.Get(headerMore) == "0" {
			visit(record, place, last+1)
		}
	}), ctx.Err())
}

// Trim deletes the records before a place.
func (s *Spool) Trim(ctx context.Context, place uint64) error {
	return s.streams.Purge(ctx, s.stream, s.subject, max(place, 1)-1)
}
