package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// pullTime is short, because a pull that an outage swallowed is only noticed when it expires.
const pullTime = time.Second

// puller fetches one batch at a time. Its subscription outlives each pull, unlike that of
// nats.go's Next, so a batch that takes long on a slow link is not thrown away.
type puller struct {
	log   *modelLog
	inbox *nats.Subscription
	pulls int
	// epoch is the connection's at the last pull.
	epoch uint64
}

// next returns nil if there is no batch now.
func (p *puller) next(ctx context.Context) (*nats.Msg, error) {
	l, reply := p.log, ""
	if waiting, _, _ := p.inbox.Pending(); waiting == 0 {
		p.pulls, p.epoch = p.pulls+1, l.epoch()
		reply = fmt.Sprint(strings.TrimSuffix(p.inbox.Subject, "*"), p.pulls)
		subject := l.api + "CONSUMER.MSG.NEXT." + l.inputName() + "." + workersConsumer
		if err := l.conn.PublishRequest(subject, reply, fmt.Appendf(nil, `{"batch":1,"expires":%d}`, pullTime)); err != nil {
			return nil, err
		}
	}
	ctx, cancel := l.withTimeout(ctx, 2*pullTime+pullTime/2)
	defer cancel()
	for {
		msg, err := p.inbox.NextMsgWithContext(ctx)
		switch {
		case err != nil || msg.Reply != "":
			return msg, err
		case msg.Subject == reply && msg.Header.Get("Status") != "408":
			return nil, errors.New(msg.Header.Get("Description"))
		case msg.Subject == reply || reply == "":
			return nil, nil
		}
	}
}

// runSlot takes one batch at a time, so that batches which cannot start now stay free for other workers.
// It takes none once idle has ended, and drops the one in hand when ctx does.
func (m *servedModel) runSlot(ctx, idle context.Context, ackWait time.Duration) error {
	inbox, err := m.conn.SubscribeSync(m.conn.NewInbox() + ".*")
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	for p := (&puller{log: m.log, inbox: inbox}); m.stop.Err() == nil && m.awaitReady(idle) == nil; {
		msg, err := p.next(ctx)
		switch {
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil:
			_ = sleep(ctx, 50*time.Millisecond)
		case msg != nil:
			if err := m.handle(ctx, msg, p.epoch, ackWait); err != nil {
				_ = msg.Nak() // or else its ack wait runs out
				if _, declined := errors.AsType[*declinedModel](err); !declined {
					return err
				}
			}
		}
	}
	return nil
}

// handle stores a result for a query, rows or an error, and only then acknowledges it.
func (m *servedModel) handle(ctx context.Context, msg *nats.Msg, epoch uint64, ackWait time.Duration) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	holding, release := context.WithCancel(ctx)
	defer release()
	go func() {
		for sleep(holding, ackWait/4) == nil {
			_ = msg.InProgress() // at worst the batch is answered twice
		}
	}()
	q := &query{servedModel: m, job: lastToken(msg.Subject), payload: msg.Data, redelivered: meta.NumDelivered > 1, epoch: epoch}
	q.envelope = envelope{Stamp: Stamp{Query: meta.Sequence.Stream}, queryTime: meta.Timestamp.UnixNano(), attempt: rand.Text()[:12]}
	if err = q.process(ctx, msg.Header); err == nil || errors.Is(err, errAnswered) {
		err = q.checkAfterOutage(ctx)
	}
	if errors.Is(err, errLeftLog) {
		return nil // its place may be another query's now
	} else if err != nil {
		return err
	}
	ack, cancel := m.withTimeout(ctx, min(ackWait, firstTimeout))
	defer cancel()
	_ = msg.AckSync(nats.Context(ack)) // a lost acknowledgement brings the batch back, and the sink drops the second result
	if CheckName("job", q.job) == nil {
		_ = m.conn.Publish(answeredSubject(m.log.model, q.job), nil) // sinks also look by themselves
	}
	return nil
}
