package events

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
)

// Sender takes events to one destination.
type Sender struct {
	// id is stored, and title is shown. Neither holds a secret.
	id, title string
	publisher remote.Publisher
	log       *slog.Logger
	problem   atomic.Pointer[string]
}

// NewSenders checks some paths and URLs, and touches no file or server. broker is kernflow's own.
func NewSenders(destinations []string, broker client.Config, log *slog.Logger) (senders []*Sender, err error) {
	seen := map[string]bool{}
	for _, destination := range destinations {
		s := &Sender{id: fmt.Sprintf("%.8x", sha256.Sum256([]byte(destination))), log: log}
		if s.publisher, s.title, err = registry.NewPublisher(destination, broker, log); err != nil {
			return nil, err
		} else if !seen[s.id] {
			senders, seen[s.id] = append(senders, s), true
		}
	}
	return senders, nil
}

// Problem says why the destination takes no events, or is empty.
func (s *Sender) Problem() string {
	if problem := s.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// send reports whether all objects were confirmed, or set aside in a folder, before ctx ended.
func (s *Sender) send(ctx context.Context, unsent []remote.Object, dir string) bool {
	mail := remote.Mail{Unsent: unsent, Dir: dir}
	done := s.retry(ctx, func() error { return mail.Send(ctx, s.publisher) })
	for _, r := range mail.Refused {
		s.log.Warn("an event was refused", "events", s.title, "kept_in", r.KeptIn, "key", r.Key, "reason", r.Reason)
	}
	return done
}

// retry never gives up, not even on a refusal: the results must go on, and somebody may mend the other side.
func (s *Sender) retry(ctx context.Context, try func() error) bool {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 15*time.Second) {
		err := try()
		if err == nil {
			if s.problem.Swap(nil) != nil {
				s.log.Info("events go out again", "events", s.title)
			}
			return true
		} else if ctx.Err() != nil {
			return false
		}
		reason := words.WithoutSecrets(err.Error())
		if s.problem.Swap(new("events wait for "+s.title+": "+reason)) == nil {
			s.log.Warn("events wait for their destination", "events", s.title, "reason", reason)
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}
