package plant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/plant/config"
)

// reporterFor spells settings as keys, and hides the secrets. A brief one logs only warnings and errors, unless debugging is on.
func reporterFor(to feedback.Reporter, secrets *config.Secrets, brief bool) feedback.Reporter {
	handler := hidingHandler{Handler: to.Log.Handler(), secrets: secrets, least: slog.LevelDebug}
	if brief && !to.Log.Enabled(context.Background(), slog.LevelDebug) {
		handler.least = slog.LevelWarn
	}
	return feedback.Reporter{
		Notice: func(text string) { to.Notice(secrets.Hide(text)) },
		Spell:  func(name string) string { return "`" + name + "`" },
		Log:    slog.New(handler), Progress: feedback.Discard.Progress,
	}
}

// reporter names a part in all that it says.
func (r *runner) reporter(name string, labels ...any) feedback.Reporter {
	to := r.to
	to.Notice, to.Log = func(text string) { r.to.Notice(name + ": " + text) }, to.Log.With(labels...)
	return to
}

// hidden returns an error that is only text, without the secrets.
func hidden(err error, secrets *config.Secrets) error {
	text := secrets.Hide(setting.WithFlags(err))
	if setting.IsInvalid(err) {
		return setting.Invalidf("%s", text)
	}
	return errors.New(text)
}

type hidingHandler struct {
	slog.Handler
	secrets *config.Secrets
	least   slog.Level
}

func (h hidingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= h.least && h.Handler.Enabled(ctx, level)
}

func (h hidingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.secrets.Hide(record.Message), record.PC)
	for attr := range record.Attrs {
		clean.AddAttrs(h.hide(attr))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h hidingHandler) hide(attr slog.Attr) slog.Attr {
	if value := attr.Value.Resolve(); value.Kind() == slog.KindString || value.Kind() == slog.KindAny || value.Kind() == slog.KindGroup {
		text := fmt.Sprint(value)
		if clean := words.WithoutSecrets(h.secrets.Hide(text)); clean != text {
			return slog.String(attr.Key, clean)
		}
	}
	return attr
}

func (h hidingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = h.hide(attr)
	}
	h.Handler = h.Handler.WithAttrs(clean)
	return h
}

func (h hidingHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
